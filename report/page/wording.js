// Numbers and names, as people read them.

const GROUPED = new Intl.NumberFormat('en');
const COMPACT = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

export const grouped = (count) => GROUPED.format(count);
export const compact = (count) => COMPACT.format(count);

export const noun = (count, one, many = one + 's') => (count === 1 ? one : many);
export const quantity = (count, one, many) => `${grouped(count)} ${noun(count, one, many)}`;

export function percent(part, whole = 1) {
  if (!whole) return '';
  return part > 0 && part / whole < 0.0005 ? '<0.1%' : ((100 * part) / whole).toFixed(1) + '%';
}

const LEAST_SHOWN = 0.00005;

// These two are for comparisons, which show a digit more.
export const share = (value) =>
  value > 0 && value < LEAST_SHOWN ? '<0.01%' : (100 * value).toFixed(2) + '%';

export function points(change) {
  const sign = Math.abs(change) < LEAST_SHOWN ? '' : change < 0 ? '−' : '+';
  return sign + Math.abs(100 * change).toFixed(2);
}

// A function is a symbol, wherever they are counted. Lists have other rows too.
export function functionCount(rows) {
  const symbols = rows.filter((f) => (f.parts ? f.parts.flat()[0] : f).address).length,
    inlined = rows.filter((f) => f.is_inlined).length,
    others = rows.length - symbols - inlined;
  return [
    quantity(symbols, 'function'),
    inlined > 0 && `${grouped(inlined)} inlined`,
    others > 0 && quantity(others, 'other row'),
  ]
    .filter(Boolean)
    .join(' + ');
}

export function size(bytes) {
  if (bytes < 1024) return bytes + ' B';
  const [unit, name] = bytes < 2 ** 20 ? [2 ** 10, 'KiB'] : [2 ** 20, 'MiB'];
  return `${Number((bytes / unit).toPrecision(3))} ${name}`;
}

export const fileName = (path) => path.split('/').filter(Boolean).pop() || path;
