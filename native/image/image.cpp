#include "image/image.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "image/resample.h"

namespace gelato::image {
namespace {

// Pillow's rounded division by 255.
uint8_t div255(unsigned value) {
  value += 128;
  return static_cast<uint8_t>(((value >> 8) + value) >> 8);
}

bool is_opaque(std::span<const uint8_t> rgba) {
  uint8_t alpha = 255;
  for (size_t i = 3; i < rgba.size(); i += 4) alpha &= rgba[i];
  return alpha == 255;
}

std::vector<uint8_t> resize_premultiplied(std::span<const uint8_t> rgba, Size from, Size to) {
  if (from == to) return {rgba.begin(), rgba.end()};
  std::vector<uint8_t> premultiplied;
  if (!is_opaque(rgba)) {
    premultiplied.assign(rgba.begin(), rgba.end());
    for (size_t i = 0; i < rgba.size(); i += 4) {
      for (size_t c = 0; c < 3; ++c) premultiplied[i + c] = div255(rgba[i + c] * rgba[i + 3]);
    }
    rgba = premultiplied;
  }
  std::vector<uint8_t> resized(to.area() * 4);
  resize_lanczos(rgba.data(), 4, from, to, resized.data());
  for (size_t i = 0; i < resized.size(); i += 4) {
    const int alpha = resized[i + 3];
    if (alpha == 0 || alpha == 255) continue;
    for (size_t c = 0; c < 3; ++c) resized[i + c] = static_cast<uint8_t>(std::min(255, 255 * resized[i + c] / alpha));
  }
  return resized;
}

// Maps four channels to three with `convert(colour, fourth channel)`.
template <typename Convert>
void flatten(const std::vector<uint8_t>& pixels, std::span<uint8_t> rgb, Convert convert) {
  const uint8_t* in = pixels.data();
  for (uint8_t* out = rgb.data(); out != rgb.data() + rgb.size(); out += 3, in += 4) {
    for (size_t c = 0; c < 3; ++c) out[c] = convert(in[c], in[3]);
  }
}

void fit_cmyk(std::span<const uint8_t> cmyk, Size from, Size to, std::span<uint8_t> rgb) {
  std::vector<uint8_t> resized(to.area() * 4);
  resize_lanczos(cmyk.data(), 4, from, to, resized.data());
  flatten(resized, rgb,
          [](unsigned ink, unsigned black) { return static_cast<uint8_t>(255 - black - div255(ink * (255 - black))); });
}

void fit_grey16(std::span<const uint8_t> bytes, Size from, Size to, std::span<uint8_t> rgb) {
  std::vector<uint16_t> grey(from.area());
  std::memcpy(grey.data(), bytes.data(), bytes.size());
  grey = resize_lanczos_16(std::move(grey), from, to);
  for (size_t i = 0; i < rgb.size(); ++i) rgb[i] = static_cast<uint8_t>(std::min<uint16_t>(grey[i / 3], 255));
}

}  // namespace

size_t bytes_per_pixel(Mode mode) {
  if (mode == Mode::kGrey16) return 2;
  return mode == Mode::kRgb || mode == Mode::kIndexed ? 3 : 4;
}

void fit(std::span<const uint8_t> pixels, Mode mode, Size from, Size to, std::span<uint8_t> rgb) {
  if (std::min({from.width, from.height, to.width, to.height}) < 1 ||
      pixels.size() != from.area() * bytes_per_pixel(mode) || rgb.size() != to.area() * 3) {
    throw std::invalid_argument("fit: the buffers do not have the stated sizes");
  }
  switch (mode) {
    case Mode::kRgb:
      resize_lanczos(pixels.data(), 3, from, to, rgb.data());
      break;
    case Mode::kIndexed:
      resize_nearest(pixels.data(), from, to, rgb.data());
      break;
    case Mode::kRgba:
      flatten(resize_premultiplied(pixels, from, to), rgb, [](unsigned colour, unsigned alpha) {
        return alpha == 255 ? static_cast<uint8_t>(colour) : div255((colour * alpha) + (255 * (255 - alpha)));
      });
      break;
    case Mode::kGreyAlpha:
      flatten(resize_premultiplied(pixels, from, to), rgb, [](uint8_t colour, uint8_t /*alpha*/) { return colour; });
      break;
    case Mode::kCmyk:
      fit_cmyk(pixels, from, to, rgb);
      break;
    case Mode::kGrey16:
      fit_grey16(pixels, from, to, rgb);
      break;
  }
}

}  // namespace gelato::image
