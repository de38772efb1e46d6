#include "parallel/shared_store.h"

#include <torch/version.h>

#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace gelato {

class SharedStore::Connection : public c10d::TCPStore {
  using TCPStore::TCPStore;
};

SharedStore::SharedStore(const StoreAddress& address) {
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(address.port);
  options.isServer = address.serve;
  options.waitWorkers = false;
  options.timeout = std::chrono::seconds(address.timeout_seconds);
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 16
  options.useLibUV = false;  // optional until 2.16, so a build may lack it
#endif
  connection_ = std::make_shared<Connection>(address.host, options);
}

void SharedStore::set(const std::string& key, const std::string& value) const {
  connection_->set(key, std::vector<uint8_t>(value.begin(), value.end()));
}

std::optional<std::string> SharedStore::get(const std::string& key) const {
  if (!connection_->check({key})) return std::nullopt;
  return connection_->get_to_str(key);
}

std::optional<std::string> SharedStore::take(const std::string& key) const {
  std::optional<std::string> value = get(key);
  if (value) connection_->deleteKey(key);
  return value;
}

int64_t SharedStore::increment(const std::string& key) const { return connection_->add(key, 1); }

}  // namespace gelato
