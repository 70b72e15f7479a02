// A branchy, single-threaded program with a large code footprint.
// Usage: workload SEED REQUESTS. Every request uses fresh pseudo-random input.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

using u64 = uint64_t;

constexpr u64 Mix(u64 x) {
  x = (x ^ (x >> 31)) * 0x9e3779b97f4a7c15u + 1;
  x = (x ^ (x >> 29)) * 0xd6e8feb86659fd93u;
  return x ^ (x >> 32);
}

static u64 seed;
static u64 Pick(u64 n) { return Mix(++seed) % n; }
// Roughly Zipf: each power-of-two band of [0, n) is about equally likely.
static u64 Skewed(u64 n) { return Pick(std::min<u64>(n, 2 << Pick(64 - __builtin_clzll(n)))); }

static std::string Word() {
  std::string s;
  for (u64 h = Mix(Skewed(4000)), n = 3 + h % 8; n--; h /= 26) s += char('a' + h % 26);
  return s;
}

// ---- Rules: many classes whose control flow is derived from their number ----

struct Item {
  u64 field[8], score;
};

template <u64 H>
[[gnu::noinline]] void Helper(Item& it) {
  u64 v = it.field[H % 8];
  for (u64 n = v % (2 + H % 5); n--;) {
    if (v >> (n + H % 16) & 3)
      it.score += v >> n;
    else
      it.score = it.score / (v % 13 + 1) + H;
  }
}

// A decision tree with biased conditions, inlined into its rule.
template <u64 H, int Depth>
inline void Decide(Item& it) {
  constexpr u64 a = Mix(H), b = Mix(a), c = Mix(b);
  u64 v = it.field[a % 8] >> (b % 24);
  if constexpr (Depth == 0) {
    if constexpr (c % 4 == 0)
      Helper<a>(it);
    else if constexpr (c % 4 == 1)
      it.score = it.score / (v % 7 + 1) + a % 999;
    else
      it.field[c % 8] ^= it.score * (b % 4093);
  } else if constexpr (Depth == 1 && c % 5 == 0) {
    switch (v % 7) {
      case 0: Decide<a, 0>(it); break;
      case 1: Decide<b, 0>(it); break;
      case 2: it.score ^= v; break;
      case 3: it.field[b % 8] += a % 511; break;
      case 4: it.score -= it.field[c % 8]; break;
      case 5: std::swap(it.field[0], it.field[1 + a % 7]); break;
      default: break;
    }
  } else if constexpr (c % 5 == 1) {
    Decide<a, Depth - 1>(it);
    if (v % 32 < 3) Decide<b, Depth - 1>(it);
  } else if (v % 64 < (c % 3 ? 2 + c % 7 : 24)) {
    Decide<a, Depth - 1>(it);
  } else {
    Decide<b, Depth - 1>(it);
  }
}

struct Rule {
  virtual ~Rule() = default;
  virtual bool Accepts(const Item&) const = 0;
  virtual unsigned Apply(Item&) const = 0;  // Returns the next rule to try.
};

#ifndef RULES
#define RULES 48  // The benchmark uses 768, which takes a minute to compile.
#endif
constexpr int kRules = RULES;

template <int N>
struct RuleN final : Rule {
  bool Accepts(const Item& it) const override {
    return it.field[N % 8] % (5 + N % 11) != 0 || it.score % (3 + N % 4) == 0;
  }
  unsigned Apply(Item& it) const override {
    for (u64 n = 1 + it.field[N % 7] % (1 + N % 3); n--;) Decide<Mix(N), 3>(it);
    return it.score % 8 ? Mix(N) % kRules : Mix(N + kRules) % kRules;
  }
};

template <int... N>
std::vector<std::shared_ptr<Rule>> MakeRules(std::integer_sequence<int, N...>) {
  Rule* all[] = {new RuleN<N>...};
  return {std::begin(all), std::end(all)};
}

static u64 RunRules() {
  static auto rules = MakeRules(std::make_integer_sequence<int, kRules>());
  u64 sum = 0;
  for (int i = 0; i < 100; i++) {
    Item it{};
    for (u64& f : it.field) f = Pick(~0ull);
    for (unsigned r = Skewed(kRules), hops = 12; hops-- && rules[r]->Accepts(it);)
      r = rules[r]->Apply(it);
    sum += it.score;
  }
  return sum;
}

// ---- A compiler and stack machine for random expressions ----

static std::string Expression(int depth) {
  if (!depth || !Pick(6))
    return Pick(2) ? std::to_string(Pick(500)) : std::string(1, 'x' + Pick(3));
  std::string s = Expression(depth - 1);
  s += "+-*/%&|^<>"[Skewed(10)];
  s += Expression(depth - 1);
  return Pick(3) ? "(" + s + ")" : s;
}

struct Machine {
  std::vector<std::pair<char, u64>> code;
  const char* at;

  void Operand() {
    if (*at == '(')
      ++at, Compile(0), ++at;
    else if (isdigit(*at))
      code.emplace_back('#', strtoul(at, const_cast<char**>(&at), 10));
    else
      code.emplace_back('$', *at++ - 'x');
  }
  void Compile(int level) {
    static const std::string levels[] = {"<>", "&|^", "+-", "*/%"};
    if (level == 4) return Operand();
    for (Compile(level + 1); *at && levels[level].find(*at) != std::string::npos;) {
      char op = *at++;
      Compile(level + 1);
      code.emplace_back(op, 0);
    }
  }
  u64 Run(const u64* vars) const {
    u64 stack[128], *top = stack;
    for (auto [op, arg] : code) {
      switch (op) {
        case '#': *++top = arg; break;
        case '$': *++top = vars[arg]; break;
        case '+': --top, *top += top[1]; break;
        case '-': --top, *top -= top[1]; break;
        case '*': --top, *top *= top[1]; break;
        case '&': --top, *top &= top[1]; break;
        case '|': --top, *top |= top[1]; break;
        case '^': --top, *top ^= top[1]; break;
        case '<': --top, *top = *top < top[1]; break;
        case '>': --top, *top = *top > top[1]; break;
        case '%': --top, *top %= top[1] | 1; break;
        default:  // '/'
          if (!*top) throw std::domain_error("division by zero");
          --top, *top /= top[1];
      }
    }
    return *top;
  }
};

static u64 RunMachine() {
  std::string text = Expression(5);
  Machine m{{}, text.c_str()};
  m.Compile(0);
  u64 sum = 0;
  try {
    for (int i = 0; i < 30; i++) {
      u64 vars[] = {1 + Pick(1000), 1 + Pick(50), ~Pick(9)};
      sum += m.Run(vars);
    }
  } catch (const std::exception& e) {
    sum += e.what()[0];
  }
  return sum;
}

// ---- Call-free loops ----

static u64 RunMatcher() {
  static std::string text;
  if (text.size() > 4000) text.erase(0, 2000);
  size_t at = text.size();
  for (int i = 0; i < 8; i++) text += Word() + ' ';
  u64 tokens = 0;
  for (size_t best; at < text.size(); at += best, tokens++) {  // Greedy LZ77 parse.
    best = 1;
    for (size_t from = at > 200 ? at - 200 : 0; from < at; from++) {
      size_t n = 0;
      while (at + n < text.size() && text[from + n] == text[at + n]) n++;
      best = std::max(best, n);
    }
  }
  return tokens;
}

// ---- Standard library work ----

static u64 RunRegex() {
  static const std::regex fixed[] = {std::regex(R"((\w+)=(\d+))"), std::regex("[aeiou]{2}[a-m]+ "),
                                     std::regex(R"(\b(a|b|c)\w*[x-z]\b)", std::regex::icase)};
  std::string line;
  for (int i = 0; i < 5; i++)
    line += Word() + (Pick(4) ? " " : "=" + std::to_string(Pick(9999)) + " ");
  std::smatch m;
  if (Pick(8)) return std::regex_search(line, m, fixed[Pick(3)]) ? m.position() : 0;
  return std::regex_replace(line, std::regex("(" + Word() + "|[0-4]+)\\s?"), "<$1>").size();
}

static u64 RunIndex() {
  static std::map<std::string, u64> ordered;
  static std::unordered_map<std::string, std::vector<int>> postings;
  for (int i = 0; i < 15; i++) {
    std::string w = Word();
    if (Pick(4))
      ordered[w]++, postings[w].push_back(i);
    else
      ordered.erase(w), postings.erase(w);
  }
  return ordered.size();
}

static u64 RunSort() {
  std::vector<std::pair<u64, std::string>> rows(10 + Pick(30));
  for (auto& r : rows) r = {Pick(20), Word()};
  if (Pick(2))
    std::sort(rows.begin(), rows.end());
  else
    std::stable_sort(rows.begin(), rows.end(),
                     [](auto& a, auto& b) { return a.second > b.second; });
  return rows[0].first;
}

static u64 RunStreams() {
  std::stringstream io;
  for (int i = 0; i < 4; i++)
    io << std::setw(12) << Word() << ' ' << Pick(1 << 30) << ' ' << Pick(99999) / 77.0 << '\n';
  std::string name;
  u64 sum = 0, n;
  for (double d; io >> name >> n >> d;) sum += n + u64(d);
  return sum;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: workload SEED REQUESTS\n", stderr);
    return 2;
  }
  seed = Mix(std::stoi(argv[1]));
  const std::function<u64()> kinds[] = {RunRules, RunRules, RunRules,   RunRules, RunMachine,
                                        RunRegex, RunIndex, RunMatcher, RunSort,  RunStreams};
  u64 sum = 0;
  for (int i = 0, n = std::stoi(argv[2]); i < n; i++) {
    sum += kinds[Pick(std::size(kinds))]();
    if (i % 4 == 3)
      std::cout << i << ' ' << std::hex << sum << std::dec << '\n' << std::flush;  // A system call.
  }
}
