#include "models/architecture.h"

#include <map>

namespace gelato {

Architecture architecture_of(const std::string& family) {
  static const std::map<std::string, Architecture> kArchitectures = {{"qwen3", qwen3()}, {"qwen2.5", qwen25()}};
  return kArchitectures.at(family);
}

}  // namespace gelato
