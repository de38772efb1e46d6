#pragma once

#include <string>
#include <string_view>
#include <vector>

// What has really run in this process. The self-check's choice does not say, since an op may pick its kernel by shape.
namespace gelato::ops::kernel_log {

struct Entry {
  std::string op;
  std::string kernel;
  std::string failure;  // empty if it ran
};

void ran(std::string_view op, std::string_view kernel);
// For a kernel that is given up while its op goes on with another.
void failed(std::string_view op, std::string_view kernel, std::string_view failure);

// Each entry is returned once.
std::vector<Entry> take_new();
// For the next model. Failures still hold, so they become new again.
void restart();

}  // namespace gelato::ops::kernel_log
