// Takes a demangled name apart, to search it and to shorten it.

// These have brackets or spaces that enclose and divide nothing. The demangler puts spaces around
// the operators of an expression, and parentheses around one that has `>` or `>>`.
const TOKENS =
  /\(anonymous namespace\)|\boperator(?:\(\)|<=>|<<?|>>?|->| )|->|::| <[<=>]* | >>?= | (?:const|volatile)\b|\w+|[^]/g;

// Each token has its place, its depth in brackets, and the outermost bracket of the arguments that
// it is among, if any. Rust's <Type as Trait>, Go's (*Type) and (.cold) are no arguments.
function tokensOf(name) {
  const open = [],
    innermost = () => open.at(-1) || {};
  return [...name.matchAll(TOKENS)].map(({0: text, index}) => {
    const depth = open.length;
    if (text === '<' || text === '(') {
      const startsPart = index === 0 || (text === '(' ? ' .' : ':').includes(name[index - 1]);
      open.push({text, among: innermost().among || (startsPart ? '' : text)});
    }
    const {among} = innermost();
    // A `>` right inside parentheses compares, as does a `<` that they leave open.
    if (text === '>' && innermost().text === '<') open.pop();
    if (text === ')') open.length = Math.max(0, open.map((each) => each.text).lastIndexOf('('));
    return {text, index, depth, among};
  });
}

// Only a template's name has a return type.
function endOfReturnType(name, tokens) {
  let end = 0;
  for (const {text, index, depth} of tokens) {
    if (depth === 0 && text === ' ' && name[index + 1] !== '<') end = index + 1;
    if (depth === 0 && text === '(' && name[index - 1] === '>') return end;
  }
  return 0;
}

// `void ns::Box<int>::Put<char>(char)` is `ns::Box::Put` bare, and `ns::Box::Put(char)` plain.
export function outlinesOf(name) {
  // The first key of a search asks this of every function.
  if (!/[<(]/.test(name)) return {bare: name, plain: name};
  const tokens = tokensOf(name),
    start = endOfReturnType(name, tokens);
  const joined = (isKept) =>
    tokens
      .filter((token) => token.index >= start && isKept(token.among))
      .map((token) => token.text)
      .join('');
  return {bare: joined((among) => !among), plain: joined((among) => among !== '<')};
}

// What is outside a function's class, the class, the function, and its arguments. Together they are
// the name.
export function scopesOf(name) {
  const tokens = tokensOf(name),
    start = endOfReturnType(name, tokens);
  const starts = tokens
    .filter(({text, index, depth}) => text === '::' && depth === 0 && index > start)
    .map(({index}) => index + 2);
  const [owner, own] = [0, start, ...starts].slice(-2);
  const bracket = tokens.find(({index, among}) => index > own && among),
    end = bracket ? bracket.index : name.length;
  return [name.slice(0, owner), name.slice(owner, own), name.slice(own, end), name.slice(end)];
}
