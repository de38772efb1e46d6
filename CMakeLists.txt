# src/engine/setup/build.ts configures this through cmake-js. Without TORCH_LIBRARY_DIRS, only the image addon is built.
cmake_minimum_required(VERSION 3.18)
project(gelato_eval CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-strict-aliasing)
include_directories(native)

function(add_addon name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".node")
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_JS_INC} ${NODE_ADDON_API_DIR})
  target_compile_definitions(${name} PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL)
endfunction()

if(NOT TORCH_LIBRARY_DIRS)
  file(GLOB image_sources CONFIGURE_DEPENDS native/image/*.cpp native/scheduler/*.cpp)
  add_addon(gelato_image native/binding/image_addon.cpp ${image_sources})
  # A fused multiply-add would change the last bit of Pillow's weights.
  target_compile_options(gelato_image PRIVATE -ffp-contract=off)
  return()
endif()

# Parsing libtorch's headers is most of a file's compile time, so files are compiled in batches.
option(CMAKE_UNITY_BUILD "Off for linters, which need each file's own command" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14)

# The libraries are named directly, because find_package(Torch) demands a whole CUDA toolkit.
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE ${TORCH_INCLUDE_DIRS} native/parallel/gloo_names)
target_link_directories(libtorch INTERFACE ${TORCH_LIBRARY_DIRS})
target_compile_definitions(libtorch INTERFACE AT_PER_OPERATOR_HEADERS USE_DISTRIBUTED)
# at::parallel_for is inline OpenMP. Its runtime must be libtorch's own, so none is linked here.
target_compile_options(libtorch INTERFACE -fopenmp)
target_link_libraries(libtorch INTERFACE -Wl,--no-as-needed torch_cpu c10 pthread)
if(CUDA_LIBRARIES)
  target_compile_definitions(libtorch INTERFACE GELATO_CUDA)
  target_link_libraries(libtorch INTERFACE torch_cuda c10_cuda ${CUDA_LIBRARIES} ${CMAKE_DL_LIBS})
endif()

file(GLOB ops_sources CONFIGURE_DEPENDS native/ops/*.cpp native/ops/cpu/*.cpp native/ops/fused/*.cpp
     native/ops/reference/*.cpp native/ops/selection/*.cpp)
add_library(ops OBJECT ${ops_sources})
target_link_libraries(ops PUBLIC libtorch)

# Each file is compiled for its own instruction set, and runs only on a processor that has it.
add_library(cpu_kernels STATIC)
set_target_properties(cpu_kernels PROPERTIES UNITY_BUILD OFF)
target_compile_options(cpu_kernels PRIVATE -O3 -ffp-contract=fast)
target_link_libraries(ops PUBLIC cpu_kernels)
function(add_isa name)
  target_sources(cpu_kernels PRIVATE native/ops/cpu/isa/${name}.cpp)
  set_source_files_properties(native/ops/cpu/isa/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
add_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512vl)
  add_isa(avx2 -mfma -mavx2)
  add_isa(avx512 ${avx512})
  add_isa(avx512_bf16 ${avx512} -mavx512bf16)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { asm(\"tilerelease\"); }" ASSEMBLER_HAS_AMX)
  if(ASSEMBLER_HAS_AMX)
    add_isa(amx ${avx512})
    target_compile_definitions(ops PRIVATE GELATO_AMX)
  endif()
endif()

if(CUDA_LIBRARIES)
  file(GLOB cuda_sources CONFIGURE_DEPENDS native/ops/cuda/*.cpp)
  target_sources(ops PRIVATE ${cuda_sources})
  target_compile_options(libtorch INTERFACE -idirafter${PROJECT_SOURCE_DIR}/native/parallel/cccl_names)
  # The kernels go in as text, for NVRTC to compile for the card at hand.
  file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/native native/ops/kernels/*)
  foreach(name ${kernel_files})
    file(READ native/${name} text)
    string(APPEND kernel_sources "{\"${name}\", R\"source(${text})source\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/${name})
  endforeach()
  file(CONFIGURE OUTPUT generated/kernel_sources.h @ONLY CONTENT
       "#include <utility>\nconstexpr std::pair<const char*, const char*> kKernelSources[] = {\n@kernel_sources@};\n")
  target_include_directories(ops SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endif()

file(GLOB engine_sources CONFIGURE_DEPENDS native/binding/*.cpp native/checkpoint/*.cpp native/engine/*.cpp
     native/layers/*.cpp native/models/*.cpp native/parallel/*.cpp native/scheduler/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "(image_addon|shared_store).cpp$")
add_library(store OBJECT native/parallel/shared_store.cpp)
target_link_libraries(store PRIVATE libtorch)
add_addon(gelato_engine ${engine_sources} $<TARGET_OBJECTS:store>)
# A symbol that this libtorch lacks then fails the load, rather than some later call.
target_link_libraries(gelato_engine PRIVATE ops -Wl,-z,now)

add_executable(gelato_store native/parallel/server/store_server.cpp $<TARGET_OBJECTS:store>)
target_link_directories(gelato_store PRIVATE ${TORCH_LIBRARY_DIRS})
target_link_libraries(gelato_store PRIVATE torch_cpu c10 -Wl,--allow-shlib-undefined)
set_target_properties(gelato_store PROPERTIES RUNTIME_OUTPUT_DIRECTORY Release)

# Built by `npm test` only, and absent from the package.
file(GLOB test_sources CONFIGURE_DEPENDS test/native/*.cpp)
if(test_sources)
  add_addon(kernel_tests EXCLUDE_FROM_ALL ${test_sources})
  target_link_libraries(kernel_tests PRIVATE ops)
  set_source_files_properties(test/native/isa_models.cpp PROPERTIES COMPILE_OPTIONS "-O1;-Wno-psabi")
endif()
