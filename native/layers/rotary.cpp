#include "layers/rotary.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>

#include "ops/device.h"

namespace gelato {
namespace {

constexpr double kPatchTheta = 10000;

// In float32 and in this order, as transformers has them.
at::Tensor frequencies(int64_t width, double theta) {
  return at::pow(theta, at::arange(0, width, 2, at::kFloat).div(width)).reciprocal();
}

}  // namespace

Rotary::Rotary(const at::Tensor& frequencies, const std::vector<int64_t>& axes, at::Device device)
    : frequencies_(frequencies.to(device)), axes_(ops::upload(axes, device)) {}

Rotary Rotary::for_text(int64_t turned_size, double theta, const std::vector<int64_t>& sections, bool interleaved,
                        at::Device device) {
  std::vector<int64_t> axes;
  if (interleaved) {
    for (int64_t i = 0; i < turned_size / 2; ++i) axes.push_back(i / 3 < sections.at(i % 3) ? i % 3 : 0);
  } else {
    for (int64_t axis = 0; axis < 3; ++axis) axes.insert(axes.end(), sections.at(axis), axis);
  }
  return {frequencies(turned_size, theta), axes, device};
}

Rotary Rotary::for_patches(int64_t head_size, at::Device device) {
  std::vector<int64_t> axes(head_size / 4, 0);
  axes.resize(head_size / 2, 1);
  return {frequencies(head_size / 2, kPatchTheta).repeat({2}), axes, device};
}

ops::Rotation Rotary::operator()(const at::Tensor& positions) const {
  const at::Tensor angles = positions.to(at::kFloat).index_select(1, axes_).mul_(frequencies_);
  return {.cos = angles.cos(), .sin = angles.sin()};
}

}  // namespace gelato
