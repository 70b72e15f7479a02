#pragma once

#include "pipeline/input.h"
#include "pipeline/input_list.h"
#include "pipeline/plan.h"
#include "store/list_store.h"

namespace etmprof {

// The files that a command reads, in the order in which to sum them. If the output is a list that
// may be among them, it is locked first.
InputList FindInputs(const Plan& plan, ListStore& store);

struct OpenedInput {
  Input input;
  Weight weight;
};
// The lists of several recordings, in archives too, with the largest first. It unpacks everything.
// None if an input is a pipe, which cannot be read again.
std::vector<OpenedInput> FindSums(const std::vector<NamedInput>& inputs);

}  // namespace etmprof
