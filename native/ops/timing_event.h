#pragma once

#include <c10/core/Device.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <chrono>
#include <optional>

namespace gelato::ops {

// A moment in a device's queue of work. On a GPU it is an event, so that marking it does not wait.
class TimingEvent {
 public:
  explicit TimingEvent(at::Device device) {
    if (device.is_cpu()) return;
    event_.emplace(device.type(), kWithTiming);
    event_->record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  }

  // Waits until the device has reached this moment.
  [[nodiscard]] double ms_since(const TimingEvent& earlier) const {
    if (!event_ || !earlier.event_) return std::chrono::duration<double, std::milli>(time_ - earlier.time_).count();
    event_->synchronize();
    return earlier.event_->elapsedTime(*event_);
  }

 private:
  // BACKEND_DEFAULT in libtorch 2.10. In 2.16 that name is deprecated for TIMING.
  static constexpr auto kWithTiming = static_cast<c10::EventFlag>(1);

  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
  std::optional<c10::Event> event_;
};

}  // namespace gelato::ops
