// A plugin for QEMU's system mode with one CPU. It writes what the kernel runs between the guest's
// two markers to the flow file named by its one argument, out=FILE. Plugins cannot see exceptions,
// so it marks that window in QEMU's log too, where `-d int,plugin` lists them.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string_view>
#include <vector>

#include "tests/kernelgen/flow_format.h"

// Debian ships no header for plugins.
extern "C" {
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_vcpu_insn_exec_cb(void*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_vcpu_insn_exec_inline(void*, int, void*, uint64_t);
size_t qemu_plugin_tb_n_insns(void*);
uint64_t qemu_plugin_tb_vaddr(void*);
void* qemu_plugin_tb_get_insn(void*, size_t);
const void* qemu_plugin_insn_data(void*);
void qemu_plugin_outs(const char*);
}

namespace kernelgen {
namespace {

constexpr uint32_t kMarker = 0xd29cf43f;  // movz xzr, #0xe7a1, as in guest_init.c.
constexpr int kNoRegisters = 0, kInlineAdd = 0;

struct Block {
  uint64_t address;
  std::vector<uint32_t> opcodes;
  bool is_defined = false;
  uint32_t number = 0;
};

FILE* out;
bool is_in_window;
std::deque<Block> translated;
uint32_t defined_blocks;
const Block* last_block;  // Null for user code.
uint64_t started;         // Its instructions. A fault leaves a block early.

void Put(std::initializer_list<uint64_t> words) {
  for (const uint32_t word : words) fwrite_unlocked(&word, sizeof word, 1, out);
}

void Define(Block& block) {
  block.is_defined = true;
  block.number = defined_blocks++;
  Put({kDefineBlock, block.address, block.address >> 32, block.opcodes.size()});
  for (const uint32_t opcode : block.opcodes) Put({opcode});
}

void OnExecute(unsigned, void* data) {
  if (!is_in_window) return;
  if (last_block && started != last_block->opcodes.size()) Put({kPartialBlock, started});
  started = 0;
  auto* block = static_cast<Block*>(data);
  if (block) {
    if (!block->is_defined) Define(*block);
    Put({block->number});
  } else if (last_block) {
    Put({kUserCode});
  }
  last_block = block;
}

void OnMarker(unsigned, void*) {
  is_in_window = !is_in_window;
  qemu_plugin_outs("window\n");
  if (std::fflush(out) != 0) {
    std::perror("the flow file cannot be written");
    std::_Exit(1);
  }
}

void OnTranslate(uint64_t, void* qemu_block) {
  const uint64_t address = qemu_plugin_tb_vaddr(qemu_block);
  Block* block = IsKernel(address) ? &translated.emplace_back(Block{address}) : nullptr;
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(qemu_block); ++i) {
    void* instruction = qemu_plugin_tb_get_insn(qemu_block, i);
    uint32_t opcode = 0;
    std::memcpy(&opcode, qemu_plugin_insn_data(instruction), sizeof opcode);
    if (block) {
      block->opcodes.push_back(opcode);
      qemu_plugin_register_vcpu_insn_exec_inline(instruction, kInlineAdd, &started, 1);
    } else if (opcode == kMarker) {
      qemu_plugin_register_vcpu_insn_exec_cb(instruction, OnMarker, kNoRegisters, nullptr);
    }
  }
  qemu_plugin_register_vcpu_tb_exec_cb(qemu_block, OnExecute, kNoRegisters, block);
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void*, int argc, char** argv) {
  if (argc != 1 || !std::string_view(argv[0]).starts_with("out=")) return 1;
  out = std::fopen(argv[0] + 4, "wb");
  if (!out) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  return 0;
}

}  // namespace kernelgen
