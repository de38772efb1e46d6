// The list of the row kernels; see teams.h.
#pragma once

#include "ops/kernels/experts.h"
#include "ops/kernels/heads.h"
#include "ops/kernels/norms.h"
#include "ops/kernels/recurrence.h"

// clang-format off
#define GELATO_ROW_KERNELS(X) \
  X(AddRmsNorm) X(AddLayerNorm) \
  X(PlaceHeads) X(MergeAttention) X(SplitKeys) X(JoinParts) \
  X(Route) X(SortByExpert) X(GatherRows) X(SwiGlu) X(CombineExperts) \
  X(Convolve) X(DeltaSteps) X(GatedRmsNorm)
// clang-format on
