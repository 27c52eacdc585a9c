//! SVG elements. Every picture is a tree of these, so this is the one place where its text is escaped.
//!
//! In a [`chart`], x is a share of the width and y is in pixels: it fits any page and its text keeps its size.

use std::fmt::Display;

use askama::Template;

use crate::report::clip;

/// The most bytes that a label or a tooltip may take, once escaped.
const TEXT_BYTES: usize = 160;
/// The width of a character, on the generous side, in pixels.
pub const CHARACTER: f64 = 6.8;
/// The width of a [`stretched`] drawing, in its own units.
pub const STRETCH: f64 = 1000.0;
/// The room for a row of a key, in pixels, and for one of its names.
const KEY_WIDTH: f64 = 460.0;
const KEY_CHARACTERS: usize = 28;

#[derive(Template)]
#[template(
    ext = "svg",
    source = r#"<{{ tag }}{% for (name, value) in attributes %} {{ name }}="{{ value }}"{% endfor %}>
        {{- text }}{% for child in children %}{{ child|safe }}{% endfor %}</{{ tag }}>"#
)]
pub struct Element {
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    text: String,
    children: Vec<Element>,
}

impl Element {
    pub fn new(tag: &'static str, class: &str) -> Self {
        let attributes = Vec::from_iter((!class.is_empty()).then(|| ("class", class.to_owned())));
        Self { tag, attributes, text: String::new(), children: Vec::new() }
    }

    pub fn set(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }

    pub fn with_children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds a tooltip.
    pub fn tip(self, text: &str) -> Self {
        self.with_children([Self::new("title", "").with_text(text)])
    }

    fn with_text(self, text: &str) -> Self {
        Self { text: clip::to_weight(text, TEXT_BYTES), ..self }
    }
}

/// Where something is across a picture.
#[derive(Clone, Copy)]
pub enum X {
    Share(f64),
    Pixels(f64),
}

impl Display for X {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Share(share) => write!(f, "{}%", (1e4 * share).round() / 100.0),
            Self::Pixels(pixels) => write!(f, "{}", round(pixels)),
        }
    }
}

/// To a tenth of a pixel.
pub fn round(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}

pub fn picture(class: &str, title: &str, height: f64) -> Element {
    let title = clip::to_weight(title, TEXT_BYTES);
    Element::new("svg", class).set("role", "img").set("aria-label", title).set("height", round(height))
}

/// A picture as wide as its place on the page. The margins, in pixels, lie outside the shares 0 to 1.
pub fn chart(title: &str, height: f64, [left, right]: [f64; 2]) -> Element {
    picture("chart", title, height).set("style", format!("padding:0 {right:.0}px 0 {left:.0}px"))
}

/// A frame for paths, whose coordinates cannot be percentages: x runs from 0 to [`STRETCH`], and y is the chart's own.
pub fn stretched(paths: impl IntoIterator<Item = Element>) -> Element {
    let frame = Element::new("svg", "stretched").set("height", 100).set("viewBox", format!("0 0 {STRETCH} 100"));
    frame.set("preserveAspectRatio", "none").with_children(paths)
}

pub fn text(class: &str, x: X, y: f64, words: &str) -> Element {
    Element::new("text", class).set("x", x).set("y", round(y)).with_text(words)
}

pub fn rect(class: &str, x: X, y: f64, width: X, height: f64) -> Element {
    Element::new("rect", class).set("x", x).set("y", round(y)).set("width", width).set("height", round(height))
}

pub fn line(class: &str, (x1, y1): (X, f64), (x2, y2): (X, f64)) -> Element {
    Element::new("line", class).set("x1", x1).set("y1", round(y1)).set("x2", x2).set("y2", round(y2))
}

pub fn circle(class: &str, x: X, y: f64, radius: f64) -> Element {
    Element::new("circle", class).set("cx", x).set("cy", round(y)).set("r", radius)
}

pub fn path(class: &str, outline: impl Display) -> Element {
    Element::new("path", class).set("d", outline)
}

/// Swatches of these classes with their names, in rows from `left` and `y`. Also returns the `y` of the last row.
pub fn key(classes: &[(String, &str)], left: f64, mut y: f64) -> (Vec<Element>, f64) {
    let mut key = Vec::new();
    let mut x = left;
    for (class, name) in classes {
        let name = clip::to_width(name, KEY_CHARACTERS);
        if x + width(&name) > KEY_WIDTH {
            x = left;
            y += 17.0;
        }
        key.push(rect(class, X::Pixels(x), y - 10.0, X::Pixels(11.0), 11.0));
        key.push(text("quiet", X::Pixels(x + 16.0), y, &name));
        x += 30.0 + width(&name);
    }
    (key, y)
}

/// About how many pixels a label takes.
pub fn width(label: &str) -> f64 {
    label.chars().map(|c| if c < '\u{2e80}' { CHARACTER } else { 2.0 * CHARACTER }).sum()
}
