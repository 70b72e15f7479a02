// The program's allocator is jemalloc, with huge pages: the decoder's tables are read at random,
// and with small pages a quarter of its time goes to faults and address translation.
extern "C" {
extern const char* malloc_conf;
const char* malloc_conf = "thp:always,narenas:4";
}
