#include "checkpoint/mapped_values.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>

#include <algorithm>

namespace gelato {
namespace {

std::span<std::byte> bytes_under(const at::Tensor& view) {
  int64_t last = 0;
  for (int64_t dim = 0; dim < view.dim(); ++dim) last += (view.size(dim) - 1) * view.stride(dim);
  return {static_cast<std::byte*>(view.data_ptr()), static_cast<size_t>((last + 1) * view.element_size())};
}

// By a table of all 256 values, since ATen converts them one at a time, with branches.
void widen_float8(const at::Tensor& from, const at::Tensor& to) {
  const auto table_of = [](at::ScalarType type) { return at::arange(256, at::kByte).view(type).to(at::kFloat); };
  static const at::Tensor kE4m3 = table_of(at::kFloat8_e4m3fn);
  static const at::Tensor kE5m2 = table_of(at::kFloat8_e5m2);
  const auto* table = (from.scalar_type() == at::kFloat8_e4m3fn ? kE4m3 : kE5m2).const_data_ptr<float>();
  const at::Tensor bytes = from.view(at::kByte).contiguous();
  std::ranges::transform(std::span(bytes.const_data_ptr<uint8_t>(), bytes.numel()), to.data_ptr<float>(),
                         [table](uint8_t byte) { return table[byte]; });
}

}  // namespace

MappedValues::Pages::Pages(const MappedValues& values, const Box& box) {
  values.for_each_part(box, [&](const Box& /*part*/, const at::Tensor& mapped) {
    MappedFile::prefetch(spans_.emplace_back(bytes_under(mapped)));
  });
}

MappedValues::Pages::~Pages() {
  for (const std::span<std::byte> span : spans_) MappedFile::release(span);
}

MappedValues::MappedValues(const StoredValues& stored, MappedFiles& files)
    : stored_type_(stored.dtype), rounded_to_(stored.rounded_to), shape_(stored.shape) {
  for (const Piece& piece : stored.pieces) {
    const std::span<std::byte> file = files.try_emplace(piece.file, piece.file).first->second.bytes();
    const size_t size = c10::multiply_integers(piece.box.shape) * c10::elementSize(stored.dtype);
    TORCH_CHECK(piece.offset + size <= file.size(), piece.file, " ends before one of its tensors");
    pieces_.push_back({.box = piece.box, .data = &file[piece.offset]});
  }
}

void MappedValues::for_each_part(const Box& box,
                                 const std::function<void(const Box&, const at::Tensor&)>& visit) const {
  for (const MappedPiece& piece : pieces_) {
    if (const std::optional<Box> part = box.overlap(piece.box)) {
      visit(*part, part->within(piece.box, at::from_blob(piece.data, piece.box.shape, stored_type_)));
    }
  }
}

at::Tensor MappedValues::in_place(const Box& box) const {
  at::Tensor found;
  for_each_part(box, [&](const Box& part, const at::Tensor& mapped) {
    if (part == box && stored_type_ == rounded_to_) found = mapped;
  });
  return found;
}

void MappedValues::copy(const Box& box, const at::Tensor& target) const {
  int64_t copied = 0;
  for_each_part(box, [&](const Box& part, const at::Tensor& mapped) {
    const at::Tensor into = part.within(box, target);
    if (mapped.element_size() == 1 && into.options().type_equal(at::dtype(at::kFloat)) && into.is_contiguous()) {
      widen_float8(mapped, into);
    } else {
      const at::Tensor values = into.scalar_type() == rounded_to_ ? mapped : mapped.to(rounded_to_);
      into.copy_(values.to(into.device()));  // transposes and converts on the device
    }
    copied += mapped.numel();
  });
  TORCH_CHECK(copied == target.numel(), "the pieces of a tensor of shape ", at::IntArrayRef(shape_), " do not tile it");
}

at::Tensor MappedValues::to_float32() const {
  const Box whole = Box::whole(shape_);
  const at::Tensor values = at::empty(shape_, at::kFloat);
  const Pages pages(*this, whole);
  copy(whole, values);
  return values;
}

}  // namespace gelato
