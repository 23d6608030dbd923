/** Fills `box` with a mark's fields, as text, and shows it beside the pointer. */
export function showTooltip(box: HTMLElement, event: MouseEvent, value: unknown): void {
  box.togglePopover(value != null && value !== "");
  if (value == null) return;
  const fields = typeof value === "object" ? Object.entries(value) : [["", value]];
  box.replaceChildren(
    ...fields.flat().map((text) => {
      const part = document.createElement("span");
      part.textContent = String(text);
      return part;
    }),
  );
  box.style.left = `${Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 8)}px`;
  box.style.top = `${Math.min(event.clientY + 14, innerHeight - box.offsetHeight - 8)}px`;
}
