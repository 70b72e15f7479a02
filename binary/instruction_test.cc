// Our few masks against LLVM's tables, which are made from the whole architecture.
#include "binary/instruction.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrAnalysis.h>
#include <re2/re2.h>

#include <bit>
#include <map>
#include <random>
#include <set>

#include "binary/llvm_target.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;
constexpr uint64_t kAddress = 0x40000000;

class Comparison : LlvmDecoder {
 public:
  explicit Comparison(Set set) : LlvmDecoder(set), set_(set) {}

  void Try(uint32_t word) {
    llvm::MCInst theirs;
    uint64_t size = 0;
    const llvm::ArrayRef bytes(reinterpret_cast<const uint8_t*>(&word), sizeof word);
    // LLVM remembers an IT or VPT instruction, and applies it to those after it.
    const bool is_it = set_ >= kT32 && (word & 0xff00) == 0xbf00 && (word & 15);
    if (is_it || (set_ == kT32ForMProfile && (word & 0x0f00ee00) == 0x0f00ee00 && (word & 0x1000)))
      return;
    if (decoder->getInstruction(theirs, size, bytes, kAddress, llvm::nulls()) !=
        llvm::MCDisassembler::Success)
      return;
    const Instruction ours = set_ == kA64   ? DecodeA64(word, kAddress)
                             : set_ == kA32 ? DecodeA32(word, kAddress)
                                            : DecodeT32(word, kAddress);
    if (const char* fault = Fault(word, ours, theirs, size))
      faults.try_emplace(instructions->getName(theirs.getOpcode()).str(),
                         fmt::format("{:08x}: {}", word, fault));
    if (ours.kind >= kDirect) branches.insert(instructions->getName(theirs.getOpcode()).str());
  }

  std::map<std::string, std::string> faults;  // One for each of LLVM's names.
  std::set<std::string> branches;

 private:
  const char* Fault(uint32_t word, const Instruction& ours, const llvm::MCInst& theirs,
                    uint64_t size) const {
    const llvm::MCInstrDesc& description = instructions->get(theirs.getOpcode());
    if (ours.size != size) return "size";
    if ((ours.kind >= kDirect) != IsBranch(theirs)) return "whether it branches";
    if (ours.kind < kDirect) return nullptr;
    if (set_ == kA64 && !MayMakeAtom(word)) return "the quick test";
    if (ours.is_call != description.isCall()) return "whether it calls";
    if (set_ == kA64 && ours.is_conditional != description.isConditionalBranch())
      return "whether it is conditional";
    uint64_t target = 0;
    // That of RETAASPPC is only where the return address was signed.
    const bool is_direct =
        !description.isReturn() && analysis_->evaluateBranch(theirs, kAddress, size, target);
    if (is_direct != (ours.kind == kDirect)) return "whether it is direct";
    return is_direct && target != (ours.target & ~1ULL) ? "target" : nullptr;
  }

  // LLVM also decodes writes to the PC that the architecture leaves unpredictable, and takes an
  // exception for a call.
  bool IsBranch(const llvm::MCInst& theirs) const {
    static const RE2 kMayWritePc(
        "(t|t2)?(LDR(i12|i8|rs|s|pci|_P.*|T_.*)|(ADC|ADD|AND|BIC|EOR|MOV|MVN|ORR|RSB|RSC|SBC|SUB)"
        "(ri|rr|rsi|i|r|r_TC|si|hirr|rSP|spr)|ADR)");
    static const RE2 kLoadsMany("(t2|sys)?LDM.*|tPOP"), kReturns("RFE.*|TEXIT"),
        kIsException("(t|t2)?(SVC|HVC|SMC)|DRPS");
    const std::string name = instructions->getName(theirs.getOpcode()).str();
    const llvm::MCInstrDesc& description = instructions->get(theirs.getOpcode());
    if (description.isBranch() || description.isCall() || description.isReturn())
      return !RE2::FullMatch(name, kIsException);
    const auto is_pc = [&](const llvm::MCOperand& operand) {
      return operand.isReg() && operand.getReg() == registers->getProgramCounter();
    };
    if (set_ == kA64 || std::ranges::none_of(theirs, is_pc)) return RE2::FullMatch(name, kReturns);
    if (name == "t2LDMIA" && is_pc(theirs.getOperand(0))) return false;  // Now CLRM's encoding.
    if (RE2::FullMatch(name, kLoadsMany)) return is_pc(theirs.end()[-1]);
    return RE2::FullMatch(name, kReturns) ||
           (is_pc(theirs.getOperand(0)) && RE2::FullMatch(name, kMayWritePc));
  }

  const Set set_;
  const std::unique_ptr<llvm::MCInstrAnalysis> analysis_{
      target->createMCInstrAnalysis(instructions.get())};
};

// Every value of one half with a sample of the other, and all of both where branches are dense.
void Sweep(Comparison& comparison, bool is_thumb) {
  std::mt19937 random(1);
  const auto put = [&](uint32_t op) { comparison.Try(is_thumb ? std::rotl(op, 16) : op); };
  for (uint32_t high = 0; high <= 0xffff; ++high) {
    for (const uint32_t low :
         {0x0000, 0x001f, 0x03e0, 0x0f10, 0x8000, 0x8f00, 0xc001, 0xf000, 0xf010, 0xff10})
      put(high << 16 | low);
    for (int i = 0; i < 8; ++i) put(high << 16 | (random() & 0xffff));
  }
  for (const uint32_t high : {0xd503, 0xd61f, 0xd63f, 0xd65f, 0xd69f, 0xd6bf, 0xd6df, 0xd6ff,
                              0xd71f, 0xd73f, 0xf00f, 0xf041, 0xe12f, 0xe160}) {
    for (uint32_t low = 0; low <= 0xffff; ++low) put(high << 16 | low);
  }
}

void ExpectAgreement(LlvmTarget::Set set, std::initializer_list<const char*> among_them) {
  Comparison comparison(set);
  Sweep(comparison, set >= LlvmTarget::kT32);
  for (const auto& [name, fault] : comparison.faults) ADD_FAILURE() << name << " " << fault;
  for (const char* name : among_them) EXPECT_TRUE(comparison.branches.contains(name)) << name;
}

TEST(Branches, OfA64) { ExpectAgreement(LlvmTarget::kA64, {"BCcc", "BLRAA", "RETAASPPCi"}); }
TEST(Branches, OfA32) { ExpectAgreement(LlvmTarget::kA32, {"BLXi", "BXJ", "LDMIA_UPD"}); }
TEST(Branches, OfThumb) { ExpectAgreement(LlvmTarget::kT32, {"tCBZ", "t2TBH", "tBLXi"}); }
TEST(Branches, OfMProfile) {
  ExpectAgreement(LlvmTarget::kT32ForMProfile,
                  {"t2LE", "t2WLS", "MVE_LETP", "MVE_WLSTP_8", "t2BXAUT", "tBXNS"});
}

TEST(Branches, OfArmV81MHaveOlderOnesThatLeadToTheSamePlace) {
  for (const uint32_t high : {0xf00f, 0xf01f, 0xf02f, 0xf042, 0xf012}) {
    for (uint32_t low = 0xc001; low < 0xd000; low += 2) {
      const uint32_t newer = low << 16 | high, older = AsArmV7(newer);
      ASSERT_EQ(older & 0xd000fbc0, 0x8000f000) << "a BEQ.W";
      ASSERT_EQ(DecodeT32(older, kAddress).target, DecodeT32(newer, kAddress).target);
    }
  }
}

}  // namespace
}  // namespace etmprof
