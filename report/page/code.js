// A function's source and instructions. report/page_code.cc writes them, a function to a line.
import {groupedBy, largestFirst} from './profile.js';

let lines = null;

function parse(f) {
  if (!lines) lines = document.getElementById('code').textContent.split('\n');
  const code = JSON.parse(lines[f.code]);
  const hex = (offset) => (BigInt('0x' + f.address) + BigInt(offset)).toString(16);
  code.source = code.source.map(([line, text, count = null, ways]) => ({line, text, count, ways}));
  code.instructions = (code.instructions || []).map(
    ([offset, text, count, line, inlined, ways, target]) => {
      const to = target === undefined ? null : hex(target);
      return {address: hex(offset), text, count, line, inlined: code.inlined[inlined], ways, to};
    },
  );
  return code;
}

// Null if it was left out. A row's `ways` are the times that its branch was taken, and was not.
// A function that was always inlined has only source.
export function codeOf(f) {
  if (f.code !== null && !f.parsed) f.parsed = parse(f);
  return f.parsed || null;
}

// The calls that a function makes, by address, the commonest target first.
export function callsByAddress(f) {
  const sites = f.profile.call_sites.filter((site) => site.caller === f);
  return groupedBy(largestFirst(sites, 'count'), (site) => site.address);
}
