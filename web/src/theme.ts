import { useEffect, useState } from "preact/hooks";

const KEY = "muster-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function chosenTheme(): string {
  return localStorage.getItem(KEY) ?? "auto";
}

export function chooseTheme(theme: string): void {
  localStorage.setItem(KEY, theme);
  document.documentElement.style.colorScheme = theme === "auto" ? "" : theme;
  system.dispatchEvent(new Event("change"));
}

/** A canvas can't use CSS variables. */
export type Palette = (variable: string) => string;

function palette(): Palette {
  const known = new Map<string, string>();
  return (variable) => {
    if (!known.has(variable)) {
      const probe = document.body.appendChild(document.createElement("i"));
      probe.style.color = `var(${variable})`;
      known.set(variable, getComputedStyle(probe).color);
      probe.remove();
    }
    return known.get(variable) ?? "";
  };
}

/** A new one after each change of theme. */
export function usePalette(): Palette {
  const [current, setCurrent] = useState<Palette>(palette);
  useEffect(() => {
    const renew = () => setCurrent(palette);
    system.addEventListener("change", renew);
    return () => system.removeEventListener("change", renew);
  }, []);
  return current;
}
