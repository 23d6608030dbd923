import { useState } from "preact/hooks";

/** An id that is unique on the page. Preact's own repeats from one widget to the next. */
export function useUniqueId(): string {
  return useState(() => `sw-${Math.random().toString(36).slice(2)}`)[0];
}
