#pragma once

#include "binding/fields.h"
#include "engine/rank.h"
#include "parallel/shared_store.h"

// The arguments of the engine addon, as src/engine/addons.ts declares them.
namespace gelato::binding {

RankOptions rank_options_from(const Fields& options);
StoreAddress store_address_from(const Fields& address);
ModelConfig model_config_from(const Fields& model);
StoredTensor stored_tensor_from(const Fields& tensor);
EngineOptions engine_options_from(const Fields& options);
EngineRequest screenshot_from(const Fields& screenshot);
std::vector<Upcoming> upcoming_from(const Fields& step);
ops::ModelShape model_shape_from(const Fields& input);

}  // namespace gelato::binding
