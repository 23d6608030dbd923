type Dragged = { kind: "column" | "block"; name: string };

// Kept here and not in the event, whose data cannot be read until the drop.
let dragged: (Dragged & { editor: Element | null }) | null = null;

const editorOf = (event: Event) => (event.currentTarget as Element).closest(".sw-editor");
const mark = (event: Event, over: boolean) =>
  (event.currentTarget as Element).toggleAttribute("data-drop", over);

export function draggable(item: Dragged) {
  return {
    draggable: true,
    onDragStart(event: DragEvent) {
      event.stopPropagation();
      event.dataTransfer?.setData("application/x-shiftwidgets", item.name);
      dragged = { ...item, editor: editorOf(event) };
    },
    onDragEnd() {
      dragged = null;
    },
  };
}

export function dropZone(receive: (item: Dragged) => void) {
  return {
    onDragOver(event: DragEvent) {
      if (dragged?.editor !== editorOf(event)) return;
      event.preventDefault();
      event.stopPropagation();
      mark(event, true);
    },
    onDragLeave: (event: DragEvent) => mark(event, false),
    onDrop(event: DragEvent) {
      event.preventDefault();
      event.stopPropagation();
      mark(event, false);
      if (dragged) receive(dragged);
    },
  };
}
