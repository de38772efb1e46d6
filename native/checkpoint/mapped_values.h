#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "checkpoint/mapped_file.h"
#include "checkpoint/stored_tensor.h"

namespace gelato {

using MappedFiles = std::map<std::string, MappedFile>;

// The most of a tensor whose pages one thread holds at a time.
inline constexpr int64_t kReadElements = int64_t{8} << 20;

// Stored values, in the files that hold their pieces.
class MappedValues {
 public:
  // Has the pages of a box read ahead, and drops them from this process when it ends.
  class Pages {
   public:
    Pages(const MappedValues& values, const Box& box);
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages();

   private:
    std::vector<std::span<std::byte>> spans_;
  };

  MappedValues(const StoredValues& stored, MappedFiles& files);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] at::ScalarType dtype() const { return rounded_to_; }
  [[nodiscard]] bool is_random() const { return pieces_.empty(); }

  // The file's own bytes, if one piece holds `box` as it is to be used. Otherwise undefined.
  [[nodiscard]] at::Tensor in_place(const Box& box) const;
  // `target` has the shape of `box`, with any strides, type and device.
  void copy(const Box& box, const at::Tensor& target) const;
  // All of them, on the host.
  [[nodiscard]] at::Tensor to_float32() const;

 private:
  struct MappedPiece {
    Box box;
    std::byte* data;
  };

  void for_each_part(const Box& box, const std::function<void(const Box&, const at::Tensor&)>& visit) const;

  at::ScalarType stored_type_;
  at::ScalarType rounded_to_;
  std::vector<int64_t> shape_;
  std::vector<MappedPiece> pieces_;
};

}  // namespace gelato
