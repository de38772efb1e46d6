#pragma once

#include "ops/cpu/simd/tiles.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace gelato::ops::cpu {

// The delta rule in float32, by the formulas in ops/kernels/delta_chunks.h. A chunk has as many rows as a panel has
// columns. A panel of the state is the micro-kernel's right operand when it is read, and its sums when it is written.
template <typename Tile>
class DeltaRule {
 public:
  static void run(const DeltaBlock& block, void* memory) {
    DeltaRule rule(block, *static_cast<Scratch*>(memory));
    if (block.rows == 1) {
      rule.step();
      return;
    }
    rule.each_vector(
        [&](float* held, int64_t at, int64_t left) { Tile::store(held, Tile::load(block.from + at, left)); });
    for (int64_t first = 0; first < block.rows; first += kWidth) {
      const int64_t rows = Tile::min(kWidth, block.rows - first);
      rule.prepare(first, rows);
      for (int64_t column = 0; column < block.columns; column += kWidth) rule.advance(first, rows, column);
    }
    rule.each_vector(
        [&](float* held, int64_t at, int64_t left) { Tile::store(block.to + at, Tile::load(held), left); });
  }

 private:
  using Floats = Tile::Floats;
  static constexpr int64_t kWidth = Tile::kWidth;
  static constexpr int64_t kLanes = Tile::kLanes;
  static constexpr int64_t kStride = kLeftStride<float>;
  static constexpr float kForgotten = 1e-15F;  // smaller decays become zero, before they grow subnormal and slow

  struct Scratch {
    float state[kMostHeadSize * kMostHeadSize];  // [panels, key size, panel width]
    float heads[2 * kWidth][kStride];            // the chunk's keys, then its queries
    float keys[kMostHeadSize][kWidth];           // transposed
    float decayed_keys[kMostHeadSize][kStride];  // likewise, as they count where the chunk ends
    float products[2 * kWidth][kWidth];          // of `heads` and `keys`
    float scores[kWidth][kStride];
    float recalled[2 * kWidth][kWidth];  // `heads` times a panel of the state
    float written[kWidth][kWidth];
    float decays[kWidth];  // from the chunk's start
  };
  static_assert(sizeof(Scratch) <= kScratchBytes && kMostHeadSize <= kMostDepth<float>);

  DeltaRule(const DeltaBlock& block, Scratch& scratch) : block_(block), scratch_(&scratch) {}

  template <typename Use>
  void each_vector(Use use) const {
    for (int64_t i = 0; i < block_.key_size; ++i) {
      for (int64_t column = 0; column < Tile::round_up(block_.columns, kWidth); column += kLanes) {
        const int64_t left = column < block_.columns ? block_.columns - column : 0;
        use(panel_at(column) + (i * kWidth) + (column % kWidth), (i * block_.state_stride) + column, left);
      }
    }
  }

  [[nodiscard]] float* panel_at(int64_t column) const {
    return scratch_->state + (column / kWidth * kWidth * block_.key_size);
  }

  void normalise(const Rows& rows, int64_t row, float scale, float* to) const {
    Floats squares{};
    Tile::with_row(rows, row, [&](const auto* from) {
      Tile::prefetch(from + (kWidth * rows.stride), block_.key_size);
      for (int64_t i = 0; i < block_.key_size; i += kLanes) {
        const Floats values = Tile::load(from + i, block_.key_size - i);
        squares += values * values;
        Tile::store(to + i, values);
      }
    });
    scale /= __builtin_sqrtf(Tile::total_of(squares) + block_.epsilon);
    for (int64_t i = 0; i < block_.key_size; i += kLanes) Tile::store(to + i, Tile::load(to + i) * scale);
  }

  void read_heads(int64_t first, int64_t rows) const {
    const float query_scale = 1 / __builtin_sqrtf(static_cast<float>(block_.key_size));
    for (int64_t row = 0; row < rows; ++row) {
      normalise(block_.keys, first + row, 1, scratch_->heads[row]);
      normalise(block_.queries, first + row, query_scale, scratch_->heads[rows + row]);
    }
  }

  // One token streams the state from where it lies. Its two sums stay in registers, `kVectors` of columns at a time.
  template <int kVectors>
  void step_columns(int64_t first, int64_t count) const {
    constexpr int64_t kRowsAhead = 8;
    const float* const key = scratch_->heads[0];
    const float* const query = scratch_->heads[1];
    const float* const from = block_.from + first;
    float* const to = block_.to + first;
    const int64_t stride = block_.state_stride;
    const int64_t rows = block_.key_size;
    const float decay = block_.decays[0];
    const float beta = block_.betas[0];
    const int64_t lanes = kVectors == 1 ? count : kLanes;
    const auto each = [](auto use) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) use(v, v * kLanes);
    };
    Floats written[kVectors];
    Floats read[kVectors] = {};
    Tile::with_row(block_.values, 0, [&](const auto* values) {
      each([&](int v, int64_t at) { written[v] = Tile::load(values + first + at, lanes); });
    });
    for (int64_t i = 0; i < rows; ++i) {
      Tile::prefetch(from + ((i + kRowsAhead) * stride), kVectors * kLanes);
      const float factor = decay * key[i];
      each([&](int v, int64_t at) { written[v] -= Tile::load(from + (i * stride) + at, lanes) * factor; });
    }
    for (int64_t i = 0; i < rows; ++i) {
      const float factor = beta * key[i];
      const float share = query[i];
      each([&](int v, int64_t at) {
        const Floats state = (Tile::load(from + (i * stride) + at, lanes) * decay) + (written[v] * factor);
        Tile::store(to + (i * stride) + at, state, lanes);
        read[v] += state * share;
      });
    }
    Tile::with_row(block_.output, 0, [&](auto* output) {
      each([&](int v, int64_t at) { Tile::store(output + first + at, read[v], lanes); });
    });
  }

  void step() const {
    constexpr int kVectors = kLanes / 2;  // the sums then take half of the registers or less
    constexpr int64_t kAtOnce = kVectors * kLanes;
    read_heads(0, 1);
    int64_t first = 0;
    for (; first + kAtOnce <= block_.columns; first += kAtOnce) step_columns<kVectors>(first, kAtOnce);
    for (; first < block_.columns; first += kLanes) step_columns<1>(first, block_.columns - first);
  }

  static void multiply(const float* left, const float* right, float* sums, int64_t rows, int64_t depth, bool add) {
    Tile::multiply(PanelMatmul<float, float>{left, right, sums, rows, Tile::round_up(depth, 2), add, right});
  }

  // All of a chunk that needs no state.
  void prepare(int64_t first, int64_t rows) const {
    Scratch& scratch = *scratch_;
    read_heads(first, rows);
    if (rows < kWidth) std::memset(scratch.keys, 0, block_.key_size * sizeof(scratch.keys[0]));
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < block_.key_size; ++i) scratch.keys[i][row] = scratch.heads[row][i];
    }
    multiply(scratch.heads[0], scratch.keys[0], scratch.products[0], 2 * rows, block_.key_size, false);

    float since[kWidth] = {};  // the decay from each earlier row to this one
    float decay = 1;
    for (int64_t row = 0; row < rows; ++row) {
      const float own = block_.decays[first + row];
      for (float& earlier : since) earlier = earlier * own < kForgotten ? 0 : earlier * own;
      since[row] = 1;
      decay = decay * own < kForgotten ? 0 : decay * own;
      scratch.decays[row] = decay;
      for (int64_t i = 0; i < kWidth; ++i) {
        scratch.products[row][i] *= since[i];
        scratch.scores[row][i] = scratch.products[rows + row][i] * since[i];
      }
    }
    for (int64_t i = 0; i < block_.key_size; ++i) {
      for (int64_t row = 0; row < kWidth; ++row) scratch.decayed_keys[i][row] = scratch.keys[i][row] * since[row];
    }
  }

  void advance(int64_t first, int64_t rows, int64_t column) const {
    Scratch& scratch = *scratch_;
    float* const state = panel_at(column);
    const int64_t columns = Tile::min(kWidth, block_.columns - column);
    multiply(scratch.heads[0], state, scratch.recalled[0], 2 * rows, block_.key_size, false);
    if (rows < kWidth || columns < kWidth) std::memset(scratch.written, 0, sizeof(scratch.written));
    for (int64_t row = 0; row < rows; ++row) {
      float* const written = scratch.written[row];
      Tile::with_row(block_.values, first + row, [&](const auto* values) {
        __builtin_prefetch(values + column + (kWidth * block_.values.stride), 0, 2);
        Tile::copy(written, values + column, columns);
      });
      for (int64_t at = 0; at < kWidth; at += kLanes) {
        Floats error = Tile::load(written + at) - (Tile::load(scratch.recalled[row] + at) * scratch.decays[row]);
        for (int64_t earlier = 0; earlier < row; ++earlier) {
          error -= Tile::load(scratch.written[earlier] + at) * scratch.products[row][earlier];
        }
        Tile::store(written + at, error * block_.betas[first + row]);
        float* const read = scratch.recalled[rows + row] + at;
        Tile::store(read, Tile::load(read) * scratch.decays[row]);
      }
    }
    multiply(scratch.scores[0], scratch.written[0], scratch.recalled[rows], rows, rows, true);
    for (int64_t row = 0; row < rows; ++row) {
      Tile::with_row(block_.output, first + row,
                     [&](auto* output) { Tile::copy(output + column, scratch.recalled[rows + row], columns); });
    }
    const float decay = scratch.decays[rows - 1];
    for (int64_t at = 0, end = block_.key_size * kWidth; at < end; at += kLanes) {
      Tile::store(state + at, Tile::load(state + at) * decay);
    }
    multiply(scratch.decayed_keys[0], scratch.written[0], state, block_.key_size, rows, true);
  }

  DeltaBlock block_;
  Scratch* scratch_;
};

}  // namespace gelato::ops::cpu
// NOLINTEND(modernize-avoid-c-arrays)
