// The program's allocator is jemalloc, with huge pages: the decoder's tables are read at random,
// and with small pages a quarter of its time goes to faults and address translation. Large blocks
// would otherwise go back to the kernel as soon as they are freed, and have to be cleared again.
extern "C" {
extern const char* malloc_conf;
const char* malloc_conf = "thp:always,narenas:4,oversize_threshold:0";
}
