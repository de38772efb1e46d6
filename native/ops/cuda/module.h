#pragma once

#include <cuda.h>

#include <map>
#include <string>

#include "ops/fused/launcher.h"

namespace gelato::ops::cuda {

void check(CUresult result);

// Looked up at run time, so that the addon loads without a driver. The runtime's own loader would need CUDA 12.8.
void* driver_function(const char* name);
#define GELATO_DRIVER(name) reinterpret_cast<decltype(&(name))>(driver_function(#name))

// Compiles `source`, which may include the files of ops/kernels, for an architecture such as sm_80. For one such as
// compute_80, the result is PTX.
std::string compile(const std::string& source, const std::string& architecture);

// Compiled kernels. They stay loaded for the life of the process.
class Module {
 public:
  // The GPU's context must be current, as it is on a thread that has worked on its tensors.
  explicit Module(const std::string& code);

  void launch(const std::string& name, Grid grid, void* argument);

 private:
  CUmodule module_ = nullptr;
  std::map<std::string, CUfunction> kernels_;
};

}  // namespace gelato::ops::cuda
