// Numbers and dates, for people.

function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

export function seconds(value) {
  if (value === 0) return "0";
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
  const [scale, unit] = units.find(([each]) => value >= 0.9995 * each) ?? units.at(-1);
  return `${threeDigits(value / scale)} ${unit}`;
}

export function bytes(value) {
  if (value < 1024) return `${value} B`;
  const power = Math.min(Math.floor(Math.log2(value) / 10), 4);
  return `${threeDigits(value / 1024 ** power)} ${" KMGT"[power]}iB`;
}

export function duration(value) {
  const whole = Math.max(Math.round(value), 0);
  if (whole < 100) return `${whole} s`;
  return whole < 6000 ? `${Math.round(whole / 60)} min` : `${(whole / 3600).toFixed(1)} h`;
}

/** A numerical error, which is null where it is not finite. */
export function error(value) {
  if (value === null || value === Infinity) return "not finite";
  return value === 0 ? "exact" : value.toExponential(1);
}

export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** As in "1.42× faster", of `time` beside `other`. */
export function speedup(time, other) {
  const ratio = Math.max(time, other) / Math.min(time, other);
  if (ratio < 1.01) return "as fast";
  return `${threeDigits(ratio)}× ${time < other ? "faster" : "slower"}`;
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function date(milliseconds) {
  const options = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hour12: false };
  if (new Date(milliseconds).getFullYear() !== new Date().getFullYear()) options.year = "numeric";
  return new Date(milliseconds).toLocaleString("en", options);
}

export function clock(milliseconds) {
  return new Date(milliseconds).toLocaleTimeString("en-GB");
}

/** A hardware class without the words that every CPU's name has. */
export function hardware(text) {
  return text.replace(/\((R|TM)\)| (CPU|Processor)\b| @(?= [\d.]+GHz)/g, "");
}

/** A workload's title, which for a model has its overrides in full. */
export function title(text) {
  return text.replace(/ overrides=\{.*?(\}\}\}(?= |$)|$)/, " with overrides");
}

/** The server's messages start in lower case, and have no full stop. */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

export function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

/** 0 if there are none. Unlike Math.max, it takes any number of them. */
export function largest(numbers) {
  return numbers.reduce((a, b) => Math.max(a, b), 0);
}

const PRINTERS = new Map([["triton", "Triton"], ["native", "native CUDA or HIP"]]);

// What printed a GPU kernel that has these options, if there was a choice.
export const printer = (options) => PRINTERS.get(options?.printer);
