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

export function size(bytes) {
  if (bytes < 1024) return bytes + ' B';
  const [unit, name] = bytes < 2 ** 20 ? [2 ** 10, 'KiB'] : [2 ** 20, 'MiB'];
  return `${Number((bytes / unit).toPrecision(3))} ${name}`;
}

export const fileName = (path) => path.split('/').filter(Boolean).pop() || path;
