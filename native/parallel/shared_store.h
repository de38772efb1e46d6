#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace gelato {

struct StoreAddress {
  std::string host;
  int port = 0;
  bool serve = false;  // never in a Node process: see server/store_server.cpp
  int timeout_seconds = 0;
};

// c10d's key/value store, where the nodes of a cluster meet. Only the constructor waits for anyone.
class SharedStore {
 public:
  explicit SharedStore(const StoreAddress& address);

  void set(const std::string& key, const std::string& value) const;
  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  // Like `get`, and removes the key.
  [[nodiscard]] std::optional<std::string> take(const std::string& key) const;
  // Returns the new count, starting from one.
  [[nodiscard]] int64_t increment(const std::string& key) const;

 private:
  class Connection;
  std::shared_ptr<Connection> connection_;
};

}  // namespace gelato
