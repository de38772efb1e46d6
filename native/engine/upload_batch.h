#pragma once

#include "models/batch.h"
#include "scheduler/step_plan.h"

namespace gelato {

// The plan as tensors on the device, without its images.
Batch upload_batch(const StepPlan& plan, at::Device device);

}  // namespace gelato
