// An addon whose one function gives the bytes that malloc has handed out and not got back.
#include <malloc.h>

#include <cstddef>

// Declared here, so that it compiles without Node's headers.
extern "C" {
int napi_create_double(void* env, double value, void** result);
int napi_create_function(void* env, const char* name, size_t length, void* (*call)(void*, void*), void* data,
                         void** result);

void* napi_register_module_v1(void* env, void* /*exports*/) {
  const auto bytes_in_use = [](void* env, void* /*info*/) {
    const struct mallinfo2 arenas = mallinfo2();
    void* result = nullptr;
    napi_create_double(env, static_cast<double>(arenas.uordblks + arenas.hblkhd), &result);
    return result;
  };
  void* function = nullptr;
  napi_create_function(env, "", 0, bytes_in_use, nullptr, &function);
  return function;
}
}
