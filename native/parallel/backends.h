#pragma once

#include <chrono>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace gelato {

// Longer than any wait for a peer that is only slow. The coordinator ends a group whose rank is dead or hung.
inline constexpr std::chrono::hours kPeerTimeout{6};

c10::intrusive_ptr<c10d::Backend> make_gloo(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size);
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                            at::Device device);

}  // namespace gelato
