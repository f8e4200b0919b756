// Building and updating elements. Text only ever becomes a text node or an attribute's value.

export type Child = Element | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean>;

// Control characters and direction marks could make one text pass for another.
const HIDDEN = /(?!\n)[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

function visible(text: string): string {
    return text.replace(HIDDEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function append(parent: Element, child: Child): void {
    if (Array.isArray(child)) child.forEach((each) => append(parent, each));
    else if (typeof child === 'string') parent.append(visible(child));
    else if (child) parent.append(child);
}

function fill<Made extends Element>(
    element: Made,
    attributes: Attributes,
    children: Child[],
): Made {
    for (const [name, value] of Object.entries(attributes)) {
        if (value !== false) element.setAttribute(name, value === true ? '' : String(value));
    }
    append(element, children);
    return element;
}

// The selector is a tag and its classes, as in "td.number".
export function html(
    selector: string,
    attributes: Attributes = {},
    ...children: Child[]
): HTMLElement {
    const [tag = 'div', ...classes] = selector.split('.');
    const element = document.createElement(tag);
    element.classList.add(...classes.filter(Boolean));
    return fill(element, attributes, children);
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
    return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function patchNode(shown: ChildNode, wanted: ChildNode): void {
    if (shown.nodeName !== wanted.nodeName) {
        shown.replaceWith(wanted);
    } else if (shown instanceof Element && wanted instanceof Element) {
        for (const name of shown.getAttributeNames()) {
            if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
        }
        for (const { name, value } of wanted.attributes) {
            if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
        }
        patch(shown, [...wanted.childNodes]);
    } else if (shown.nodeValue !== wanted.nodeValue) {
        shown.nodeValue = wanted.nodeValue;
    }
}

// It changes only what differs, so that focus, scrolling and selected text survive a refresh.
export function patch(parent: Element, wanted: ChildNode[]): void {
    const shown = [...parent.childNodes];
    wanted.forEach((node, index) => {
        const old = shown[index];
        if (old) patchNode(old, node);
        else parent.append(node);
    });
    shown.slice(wanted.length).forEach((node) => node.remove());
}
