//! libyaml's stream of events, behind a safe type.
//!
//! A parser that holds to YAML 1.2 would refuse files that people write and libyaml reads, such as a
//! list whose closing bracket is not indented.

use std::{
    ffi::{CStr, c_char},
    mem::MaybeUninit,
    slice,
};

use libyaml_rs as sys;

use super::{SyntaxError, likely_cause};

pub struct Event {
    pub kind: EventKind,
    pub line: usize,
    /// The name after `&`.
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

pub enum EventKind {
    Scalar {
        text: String,
        plain: bool,
    },
    Alias(String),
    List,
    Mapping,
    Document,
    Stream,
    /// The end of the innermost list, mapping, document or stream.
    End,
}

pub struct Parser<'a> {
    /// On the heap, because it points to itself.
    state: *mut sys::yaml_parser_t,
    text: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let state = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: the first call initialises the state, which never moves, and `text` outlives it.
        unsafe {
            assert!(sys::yaml_parser_initialize(state).ok, "libyaml aborts rather than fail to allocate");
            sys::yaml_parser_set_encoding(state, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(state, text.as_ptr(), text.len() as u64);
        }
        Self { state, text }
    }

    pub fn next(&mut self) -> Result<Event, SyntaxError> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: a parse that succeeds fills `raw`, which is copied and then freed once.
        unsafe {
            if sys::yaml_parser_parse(self.state, raw.as_mut_ptr()).fail {
                return Err(self.error());
            }
            let event = copy_event(raw.assume_init_ref());
            sys::yaml_event_delete(raw.as_mut_ptr());
            Ok(event)
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the state is initialised, and its messages are null or static C strings.
        let (state, problem, context) = unsafe {
            let state = &*self.state;
            (state, copy_text(state.problem).unwrap_or_default(), copy_text(state.context))
        };
        if state.error == sys::YAML_READER_ERROR {
            let before = self.text.bytes().take(state.problem_offset as usize);
            return SyntaxError::new(1 + before.filter(|&byte| byte == b'\n').count(), problem);
        }
        let place = |mark: sys::yaml_mark_t| format!("line {} column {}", mark.line + 1, mark.column + 1);
        let mut message = format!("{problem} at {}", place(state.problem_mark));
        if let Some(context) = context {
            message += &format!(", {context} at {}", place(state.context_mark));
        }
        let line = state.problem_mark.line as usize + 1;
        if let Some(cause) = likely_cause(self.text, line, &problem) {
            message += &format!("; {cause}");
        }
        SyntaxError::new(line, message)
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated and initialised the state, and nothing uses it after this.
        unsafe {
            sys::yaml_parser_delete(self.state);
            drop(Box::from_raw(self.state.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

/// # Safety
/// The parser filled `raw`, and it has not been freed.
unsafe fn copy_event(raw: &sys::yaml_event_t) -> Event {
    let line = raw.start_mark.line as usize + 1;
    let bare = |kind| Event { kind, line, anchor: None, tag: None };
    // SAFETY: the event's type says which member of the union is set, and the event owns its strings.
    unsafe {
        let node = |kind, anchor: *mut u8, tag: *mut u8| Event {
            kind,
            line,
            anchor: copy_text(anchor.cast()),
            tag: copy_text(tag.cast()),
        };
        match raw.type_ {
            sys::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let text = String::from_utf8_lossy(slice::from_raw_parts(scalar.value, scalar.length as usize)).into();
                let plain = scalar.style == sys::YAML_PLAIN_SCALAR_STYLE;
                node(EventKind::Scalar { text, plain }, scalar.anchor, scalar.tag)
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                node(EventKind::List, raw.data.sequence_start.anchor, raw.data.sequence_start.tag)
            }
            sys::YAML_MAPPING_START_EVENT => {
                node(EventKind::Mapping, raw.data.mapping_start.anchor, raw.data.mapping_start.tag)
            }
            sys::YAML_ALIAS_EVENT => {
                bare(EventKind::Alias(copy_text(raw.data.alias.anchor.cast()).unwrap_or_default()))
            }
            sys::YAML_DOCUMENT_START_EVENT => bare(EventKind::Document),
            sys::YAML_STREAM_START_EVENT => bare(EventKind::Stream),
            _ => bare(EventKind::End),
        }
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy_text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
}
