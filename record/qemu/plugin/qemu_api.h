// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// What the plugin uses of QEMU's public plugin interface, as its "TCG Plugins" manual gives it.
// Debian ships no header for that. These functions are the same from QEMU 7.2 to 10.2.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*)(uint64_t plugin, void* block));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*)(unsigned cpu, void* own), int flags,
                                          void* own);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin,
                                          void (*)(uint64_t plugin, unsigned cpu, int64_t number,
                                                   uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                                   uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t plugin,
                                              void (*)(uint64_t plugin, unsigned cpu,
                                                       int64_t number, int64_t result));
uint64_t qemu_plugin_tb_vaddr(const void* block);
size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);
void* qemu_plugin_insn_haddr(const void* instruction);

// It is never called. It came with version 2 of the interface, in QEMU 9.0.
[[gnu::weak]] void* qemu_plugin_get_registers();
}
