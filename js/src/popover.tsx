import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  anchor: HTMLElement;
  label: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** A small dialog under `anchor`. It lies in the top layer, so no scrolling box clips it. */
export function Popover({ anchor, label, onClose, children }: Props) {
  const ref = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const panel = ref.current as HTMLDivElement;
    panel.showPopover();
    const { left, bottom } = anchor.getBoundingClientRect();
    panel.style.left = `${Math.max(8, Math.min(left, innerWidth - panel.offsetWidth - 8))}px`;
    panel.style.top = `${Math.max(8, Math.min(bottom + 4, innerHeight - panel.offsetHeight - 8))}px`;
    panel.querySelector<HTMLElement>("input, button")?.focus();
    return () => {
      if (panel.matches(":focus-within")) anchor.focus();
    };
  }, [anchor]);

  function navigate(event: KeyboardEvent) {
    event.stopPropagation();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const items = [...(ref.current?.querySelectorAll<HTMLElement>("input, button") ?? [])];
    items.at((items.indexOf(event.target as HTMLElement) + step) % items.length)?.focus();
  }

  return (
    <div
      ref={ref}
      class="sw-popover"
      popover="auto"
      role="dialog"
      aria-label={label}
      onKeyDown={navigate}
      onToggle={(event) => event.newState === "closed" && onClose()}
    >
      {children}
    </div>
  );
}
