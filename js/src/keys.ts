/** Where an arrow, Home or End key leads in a row of `count` items; null for any other key. */
export function stepInRow(key: string, index: number, count: number): number | null {
  const steps: Record<string, number> = {
    ArrowLeft: (index + count - 1) % count,
    ArrowRight: (index + 1) % count,
    Home: 0,
    End: count - 1,
  };
  return steps[key] ?? null;
}

/** Moves the focus from the element that handles `event` to one of its siblings. */
export function focusSibling(event: Event, index: number): void {
  const sibling = (event.currentTarget as Element).parentElement?.children[index];
  (sibling as HTMLElement | undefined)?.focus();
}
