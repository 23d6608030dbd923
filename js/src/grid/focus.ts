import type { RefObject } from "preact";
import { createContext } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Asks that the element with this `data-focus` key gets the focus once the grid has changed. */
export const Refocus = createContext<(key: string) => void>(() => {});

/** A chip that moves to another block is a new element; the keyboard must follow it there. */
export function useRefocus(root: RefObject<HTMLElement | null>, grid: unknown) {
  const wanted = useRef<string | null>(null);
  const isWaiting = useRef(false);
  useLayoutEffect(() => {
    if (wanted.current === null) return;
    const selector = `[data-focus="${CSS.escape(wanted.current)}"]`;
    const target =
      root.current?.querySelector<HTMLElement>(selector) ??
      root.current?.querySelector<HTMLElement>(".sw-add");
    const active = document.activeElement;
    if (!isWaiting.current || active === document.body) target?.focus();
    // A fit that ends also changes the grid, perhaps before the chip has moved.
    isWaiting.current = active === target;
    if (!isWaiting.current) wanted.current = null;
  }, [grid]);
  return (key: string) => {
    wanted.current = key;
    isWaiting.current = false;
  };
}
