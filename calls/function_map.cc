#include "calls/function_map.h"

#include <algorithm>
#include <set>

#include "binary/instruction.h"

namespace etmprof {

FunctionMap::FunctionMap(const Binary& binary)
    : file_(*binary.code),
      code_(file_.CodeByAddress()),
      symbols_(binary.fullest()),
      stubs_(file_, symbols_),
      unwinding_(file_) {}

const FunctionSymbol* FunctionMap::SymbolAt(ElfAddress address) const {
  const FunctionSymbol* symbol = symbols_.AtOrBefore(address);
  return symbol && address < symbols_.EndOf(*symbol) ? symbol : nullptr;
}

std::span<const FunctionSymbol> FunctionMap::SymbolsAt(uint64_t offset) {
  const ElfAddress address = AddressOf(offset);
  const auto stubs = stubs_.named();
  const auto after = std::ranges::upper_bound(stubs, address, {}, &FunctionSymbol::address);
  if (after != stubs.begin() && address < after[-1].end()) return {after - 1, after};
  const FunctionSymbol* symbol = SymbolAt(address);
  if (!symbol) return {};
  const std::string_view name = symbol->Parsed().function;
  if (symbol->Parsed().suffix.empty() || name == symbol->name) return symbols_.At(symbol->address);
  if (originals_.empty()) {
    for (const FunctionSymbol& each : symbols_.functions()) originals_.emplace(each.name, &each);
  }
  // Static namesakes are told apart by the symbol table, which keeps each file's together.
  const auto [first, end] = originals_.equal_range(name);
  const auto nearest = std::ranges::min_element(first, end, {}, [&](const auto& entry) {
    return std::abs(int64_t{entry.second->number} - symbol->number);
  });
  return symbols_.At((nearest == end ? symbol : nearest->second)->address);
}

std::optional<ElfAddress> FunctionMap::FunctionAt(ElfAddress address) const {
  if (const FunctionSymbol* symbol = SymbolAt(address)) return symbol->address;
  const UnwindTable::Function* function = unwinding_.At(address);
  return function ? std::optional(function->first) : std::nullopt;
}

std::string_view FunctionMap::NameAt(ElfAddress address) const {
  const FunctionSymbol* symbol = SymbolAt(address);
  return symbol ? symbol->name.substr(0, symbol->name.find(".abi0")) : "";
}

std::optional<uint32_t> FunctionMap::OpcodeAt(ElfAddress address) const {
  const Bytes bytes = code_.From(address.value);
  return bytes.size() >= 4 ? std::optional(LoadUnaligned<uint32_t>(bytes.data())) : std::nullopt;
}

void FunctionMap::FindCall(uint64_t offset, Target& target) const {
  const ElfAddress address = AddressOf(offset);
  const FunctionSymbol* symbol = symbols_.AtOrBefore(address);
  const auto decode = file_.machine() == Machine::kAarch64 ? DecodeA64
                      : symbol && symbol->is_thumb         ? DecodeT32
                                                           : DecodeA32;
  for (const uint64_t size : {4, 2}) {
    const auto opcode = OpcodeAt({address.value - size});
    const Instruction call = opcode ? decode(*opcode, address.value - size) : Instruction();
    if (!call.is_call || call.size != size) continue;
    target.call = offset - size;
    const ElfAddress callee{call.target & ~1ULL};
    const auto is_setjmp = [](std::string_view name) {
      return name.ends_with("setjmp") || name == "getcontext";
    };
    target.follows_setjmp =
        is_setjmp(stubs_.ImportAt(callee)) ||
        is_setjmp(stubs_.ImportCalledAt({address.value - size})) ||
        std::ranges::any_of(symbols_.At(callee), is_setjmp, &FunctionSymbol::name);
    return;
  }
}

const FunctionMap::Target& FunctionMap::TargetAt(uint64_t offset) {
  const auto [entry, is_new] = targets_.try_emplace(offset);
  Target& target = entry->second;
  if (!is_new) return target;
  const ElfAddress address = AddressOf(offset);
  FindCall(offset, target);
  target.ends_goroutine = NameAt(address) == "runtime.goexit" && FunctionAt(address) != address;
  target.is_landing_pad = unwinding_.IsLandingPad(address);
  const UnwindTable::Function* unwound = unwinding_.At(address);
  // A call that is the last of its function never returns.
  const bool is_return_address =
      target.call && FunctionAt(AddressOf(*target.call)) == FunctionAt(address);
  // Where nothing says where functions are, whatever is no return address may be one's entry.
  target.is_entry =
      !target.is_landing_pad &&
      (FunctionAt(address) == address || !stubs_.ImportAt(address).empty() ||
       (unwound && unwound->first == address) || (!FunctionAt(address) && !is_return_address));
  return target;
}

bool FunctionMap::IsReturn(uint64_t offset) const {
  return file_.machine() == Machine::kAarch64 &&
         IsA64Return(OpcodeAt(AddressOf(offset)).value_or(0));
}

bool FunctionMap::FollowsStackSwitch(uint64_t offset) {
  const auto [entry, is_new] = stack_switches_.try_emplace(offset);
  if (!is_new || file_.machine() != Machine::kAarch64) return entry->second;
  // Go's runtime borrows other stacks too, but comes back from those. See its asm_arm64.s.
  if (is_go()) return entry->second = NameAt(AddressOf(offset)) == "gogo";
  constexpr uint64_t kLongestEpilogue = 256;
  constexpr uint32_t kMask = 0xbf80001f, kAddOrSubIntoSp = 0x9100001f, kFp = 29, kSp = 31;
  const ElfAddress exit = AddressOf(offset), first = FunctionAt(exit).value_or(exit);
  for (uint64_t back = 4; back <= std::min(kLongestEpilogue, exit.value - first.value); back += 4) {
    const uint32_t opcode = OpcodeAt({exit.value - back}).value_or(0), source = opcode >> 5 & 31;
    // Compilers leave a frame of varying size by way of the frame pointer.
    if ((opcode & kMask) == kAddOrSubIntoSp && source != kSp) return entry->second = source != kFp;
    const Instruction instruction = DecodeA64(opcode, exit.value - back);
    if (instruction.kind >= Instruction::Kind::kDirect && !instruction.is_conditional) break;
  }
  return false;
}

bool FunctionMap::AreInOneFunction(uint64_t a, uint64_t b) const {
  const ElfAddress first = AddressOf(a), second = AddressOf(b);
  if (FunctionAt(first) && FunctionAt(first) == FunctionAt(second)) return true;
  const FunctionSymbol *one = SymbolAt(first), *other = SymbolAt(second);
  const auto is_part = [](const FunctionSymbol* symbol) {
    return symbol->Parsed().kind == FunctionName::Kind::kPart;
  };
  return one && other && one->SourceName() == other->SourceName() &&
         (is_part(one) || is_part(other));
}

bool FunctionMap::IsOutermost(uint64_t offset) const {
  const ElfAddress address = AddressOf(offset);
  const UnwindTable::Function* function = unwinding_.At(address);
  // For code whose unwind table does not say so.
  static const std::set<std::string_view> kOutermost = {
      "_start",        "thread_start",   "ret_from_fork", "_rt0_arm64_linux",
      "runtime.clone", "runtime.goexit", "runtime.main"};
  return (function && function->is_outermost) || kOutermost.contains(NameAt(address));
}

bool FunctionMap::Catches(uint64_t call, uint64_t landing_pad) const {
  return unwinding_.LandingPadFor(AddressOf(call)) == AddressOf(landing_pad);
}

}  // namespace etmprof
