#pragma once

#include "pipeline/input_list.h"
#include "pipeline/plan.h"
#include "store/list_store.h"

namespace etmprof {

// The files that a command reads, in the order in which to sum them. If the output is a list that
// may be among them, it is locked first.
InputList FindInputs(const Plan& plan, ListStore& store);

}  // namespace etmprof
