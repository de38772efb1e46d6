#pragma once

#include <cstdint>
#include <vector>

#include "image/image.h"

// Resizes that equal Pillow's bit for bit.
namespace gelato::image {

void resize_lanczos(const uint8_t* in, size_t channels, Size from, Size to, uint8_t* out);
std::vector<uint16_t> resize_lanczos_16(std::vector<uint16_t> grey, Size from, Size to);
void resize_nearest(const uint8_t* rgb, Size from, Size to, uint8_t* out);

}  // namespace gelato::image
