// gelato_store PORT: serves c10d's store until standard input ends, and prints a line once it listens.
//
// It is a program of its own because the server runs on the libuv inside libtorch. Node exports about half of the same
// symbols, and in a Node process the dynamic linker would hand libtorch a mix of the two libraries.
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>

#include "parallel/shared_store.h"

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("usage: gelato_store PORT");
    // The server listens on every interface. The host is only where its own client finds it.
    const gelato::SharedStore store(
        {.host = "localhost", .port = std::stoi(argv[1]), .serve = true, .timeout_seconds = 60});
    std::cout << "listening\n" << std::flush;
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    std::_Exit(EXIT_SUCCESS);  // there is nothing to save, and no client to wait for
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
