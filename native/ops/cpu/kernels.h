#pragma once

#include <cstddef>
#include <cstdint>

// The CPU's kernels, free of libtorch. `simd` holds their one source, and `isa` compiles it for each instruction set.
namespace gelato::ops::cpu {

// Values of float32 or bfloat16, in rows.
struct Rows {
  void* data = nullptr;
  int64_t stride = 0;  // in values
  bool bfloat16 = false;
};

// A weight is packed as [depth blocks, panels, depth, panel width], padded with zeros. In bfloat16, two neighbours
// along the depth lie side by side, as the processor's dot products want them.
struct PackedWeight {
  void* data = nullptr;
  int64_t outputs = 0;
  int64_t inputs = 0;
  bool bfloat16 = false;
};

// Some outputs and inputs of a weight, in the type in which it is packed.
struct WeightPart {
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
    int64_t stride = 0;  // in `data`
  };

  const void* data = nullptr;
  Range outputs;
  Range inputs;
};

inline constexpr int64_t kBlockRows = 192;
inline constexpr int64_t kBlockColumns = 512;   // the sums and the input then fit a second-level cache of 1 MB
inline constexpr int64_t kMemoryBoundRows = 4;  // fewer take as long, since the weights must still be read

// A block of input × weight, of at most kBlockRows × kBlockColumns. A sum has the same order whatever the block.
struct MatmulBlock {
  Rows input;
  const int64_t* gather = nullptr;  // if set, the input's row for each row of the output
  PackedWeight weight;
  Rows bias;  // may be null
  bool gelu_tanh = false;
  Rows output;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_panel = 0;
  int64_t end_panel = 0;
};

inline constexpr int64_t kBlockQueries = 1024;
inline constexpr int64_t kMostHeadSize = 256;

// At most kBlockQueries queries of one sequence against one key head. A query is one of the `group` heads of a row.
struct AttentionBlock {
  Rows queries;  // each of these begins at the sequence's first row, and the key head's first head
  Rows keys;
  Rows values;
  Rows output;
  Rows log_sum_exp;
  int64_t head_size = 0;
  int64_t group = 0;
  int64_t key_count = 0;
  int64_t first_visible = 0;  // the keys that the first row sees; each further row sees one more, if there are more
  int64_t first_query = 0;
  int64_t query_count = 0;
};

// The delta rule on some columns of one value head of one sequence. Each pointer begins at the first row and column.
struct DeltaBlock {
  Rows queries;
  Rows keys;
  Rows values;
  Rows output;
  const float* betas = nullptr;  // both for each row
  const float* decays = nullptr;
  const float* from = nullptr;  // the state before and after, which may be the same
  float* to = nullptr;
  int64_t state_stride = 0;
  int64_t rows = 0;
  int64_t key_size = 0;
  int64_t columns = 0;
  float epsilon = 0;  // of the norms of queries and keys
};

// The convolution's rows of input for one of output, the earliest first.
struct Window {
  const void* rows[4];  // NOLINT(modernize-avoid-c-arrays)
};

// What a thread lends to a kernel, aligned to a cache line.
inline constexpr size_t kScratchBytes = size_t{3} << 20;

struct Kernels {
  const char* name;
  int64_t panel_width;
  int64_t depth_multiple;
  void (*pack)(const WeightPart& part, const PackedWeight& target);
  void (*matmul)(const MatmulBlock& block, void* scratch);
  void (*attend)(const AttentionBlock& block, void* scratch);
  void (*swiglu)(const Rows& gate_up, const Rows& output, int64_t row, int64_t width);
  void (*delta_rule)(const DeltaBlock& block, void* scratch);
  // Each of these is for one row, and all its operands are of one type.
  void (*convolve)(const Window& window, const Rows& weight, const Rows& output, int64_t width);
  void (*gated_rms_norm)(const Rows& values, const void* gates, const void* weight, int64_t head_size, float epsilon);
};

// These multiply in float32, and widen what is bfloat16.
extern const Kernels kPortable;
extern const Kernels kAvx2;
extern const Kernels kAvx512;
// These take only bfloat16.
extern const Kernels kAvx512Bf16;
extern const Kernels kAmx;

}  // namespace gelato::ops::cpu
