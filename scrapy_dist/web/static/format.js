// Numbers and times as short text.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const count = (value) => (value == null ? "–" : plain.format(value));
export const compact = (value) => short.format(value);
export const rate = (value) => (value < 10 ? precise : plain).format(value);

export function bytes(value) {
  if (value == null) return "–";
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  return `${rate(value / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 90) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

export function clock(date) {
  const today = date.toDateString() === new Date().toDateString();
  const detail = today ? { second: "2-digit" } : { month: "short", day: "numeric" };
  return date.toLocaleString("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...detail });
}
