// A config that is being edited, in the words of CompileConfig.

const USUAL = { policy: "tuned", objective: "latency" };
/** What a compile call finds out for itself. They are kept, so that a run repeats under its own key. */
const IMPLICIT = ["machine", "precision"];

function isEmpty(value) {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

function sorted(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.keys(value).sort().map((key) => [key, sorted(value[key])]));
}

export class Draft {
  constructor({ overrides = {}, ...fields } = {}) {
    this.fields = { ...USUAL, ...fields };
    this.overrides = new Map(Object.entries(overrides));
  }

  /** Merges `changes` into an operator's override. What is empty or false goes. */
  override(id, changes) {
    const stated = Object.entries({ ...this.overrides.get(id), ...changes }).filter(([, value]) => !isEmpty(value));
    if (stated.length) this.overrides.set(id, Object.fromEntries(stated));
    else this.overrides.delete(id);
  }

  get config() {
    return { ...this.fields, overrides: Object.fromEntries(this.overrides) };
  }

  equals(config) {
    return JSON.stringify(sorted(this.config)) === JSON.stringify(sorted(new Draft(config).config));
  }

  /** A file for `CompileConfig(**json.load(file))`. */
  get text() {
    const stated = Object.entries(this.config).filter(([name]) => !IMPLICIT.includes(name));
    return `${JSON.stringify(Object.fromEntries(stated), null, 2)}\n`;
  }

  /** As in "no_fusion, 2 overrides". */
  get summary() {
    const { policy, objective, ...others } = this.fields;
    const count = this.overrides.size;
    return [
      policy,
      objective !== USUAL.objective && objective,
      ...Object.keys(others).filter((name) => !IMPLICIT.includes(name)).map((name) => `${name}=${JSON.stringify(others[name])}`),
      count > 0 && `${count} override${count === 1 ? "" : "s"}`,
    ].filter(Boolean).join(", ");
  }
}

/** An operator's override in words. */
export function describeOverride({ executor, device, fusion_break, options = {} } = {}) {
  const settings = Object.entries(options).map(([name, value]) => `${name}=${value}`);
  return [executor, device, fusion_break && "fusion break", ...settings].filter(Boolean).join(", ");
}
