//! The `.npy` format, versions 1 to 3.

mod literal;

use std::{
    io::{ErrorKind, Read},
    path::Path,
    sync::Arc,
};

use itertools::Itertools;
use serde_json::Value;

use super::{
    ArrayTarget, ArrayWriter, Dtype, Layout, Location, PAGE, Planned, Stored,
    flat::{FlatSource, FlatWriter},
};
use crate::base::error::Result;

pub const MAGIC: &[u8; 6] = b"\x93NUMPY";
const MAX_HEADER: u32 = 256 << 10;
/// `numpy.load` refuses a longer header unless told otherwise, so padding must not pass this.
const NUMPY_MAX_HEADER: usize = 10_000;

pub fn inspect(path: &Location) -> Result<Stored, String> {
    let mut file = path.reader().map_err(|cause| cause.to_string())?;
    let size = file.get_ref().size();
    let mut read = |bytes: &mut [u8]| {
        file.read_exact(bytes).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => "the file is truncated within its header".into(),
            _ => cause.to_string(),
        })
    };

    let mut start = [0; 8];
    read(&mut start)?;
    let (width, utf8) = match (start.strip_prefix(MAGIC), &start[..4]) {
        (Some([1, _]), _) => (2, false),
        (Some(&[major @ (2 | 3), _]), _) => (4, major == 3),
        (Some(version), _) => return Err(format!("this release reads .npy versions 1 to 3, not {}", version[0])),
        (None, _) => return Err("this is not a .npy file".into()),
    };
    let mut length = [0; 4];
    read(&mut length[..width])?;
    let length = u32::from_le_bytes(length);
    if length > MAX_HEADER {
        return Err(format!("a header of {length} bytes is past the limit of 256 KiB"));
    }
    let mut text = vec![0; length as usize];
    read(&mut text)?;
    let text = if utf8 { String::from_utf8_lossy(&text) } else { encoding_rs::mem::decode_latin1(&text) };

    let fields = literal::parse(&text).ok_or("the header is corrupt")?;
    let dtype = Dtype::from_descr(&fields["descr"])?;
    let shape: Vec<u64> =
        serde_json::from_value(fields["shape"].clone()).map_err(|_| "the header's shape is corrupt")?;
    let fortran = fields["fortran_order"].as_bool().ok_or("the header lacks `fortran_order`")? && shape.len() > 1;
    let layout = Layout { fortran, ..Layout::flat(shape, dtype.size()) }.checked()?;

    let header = (start.len() + width) as u64 + u64::from(length);
    let (promised, held) = (layout.bytes(), size.saturating_sub(header));
    if held < promised {
        return Err(format!(
            "the file is truncated: its header promises {promised} bytes of data, and it holds {held}"
        ));
    }
    Ok(Stored::new(path, layout, dtype, Arc::default(), FlatSource { offset: header }))
}

#[derive(Debug)]
struct NpyTarget;

impl ArrayTarget for NpyTarget {
    fn create<'a>(&'a self, array: &'a Planned, staged: &Path) -> Result<Box<dyn ArrayWriter + 'a>> {
        Ok(Box::new(FlatWriter::create(
            staged,
            header(&array.layout.shape, &array.dtype),
            &array.layout,
            array.conversion.clone(),
        )?))
    }

    fn reopen<'a>(&'a self, array: &'a Planned, staged: &Path) -> Option<Result<Box<dyn ArrayWriter + 'a>>> {
        let header = header(&array.layout.shape, &array.dtype);
        let opened = FlatWriter::reopen(staged, header, &array.layout, array.conversion.clone());
        Some(opened.map(|writer| Box::new(writer) as _))
    }
}

impl Planned {
    pub fn npy(path: Location, layout: Layout, dtype: Dtype) -> Self {
        Self { path, layout, dtype, metadata: Arc::default(), conversion: None, target: Arc::new(NpyTarget) }
    }
}

/// The header of a C-order file, padded to a page so that the elements can be written with direct I/O.
fn header(shape: &[u64], dtype: &Dtype) -> Vec<u8> {
    let (descr, shape) = (python_descr(&dtype.descr()), python_tuple(shape));
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}");
    let (version, width) = match text.len() {
        _ if !text.is_ascii() => (3, 4),
        65_000.. => (2, 4),
        _ => (1, 2),
    };
    let preamble = MAGIC.len() + 2 + width;
    let least = preamble + text.len() + 1;
    let total = Some(least.next_multiple_of(PAGE)).filter(|&total| total <= NUMPY_MAX_HEADER);
    let total = total.unwrap_or(least.next_multiple_of(64));

    let length = ((total - preamble) as u32).to_le_bytes();
    let mut header = [MAGIC, &[version, 0][..], &length[..width], text.as_bytes()].concat();
    header.resize(total - 1, b' ');
    header.push(b'\n');
    header
}

fn python_descr(descr: &Value) -> String {
    let field = |field: &Value| {
        // A name may come with a title, and a JSON string is a Python string too.
        let part = |part: &Value| part.as_array().map_or_else(|| part.to_string(), python_tuple);
        python_tuple([part(&field[0]), python_descr(&field[1])].into_iter().chain(field.get(2).map(part)))
    };
    match descr {
        Value::Array(fields) => format!("[{}]", fields.iter().map(field).join(", ")),
        code => format!("'{}'", code.as_str().unwrap_or_default()),
    }
}

fn python_tuple(items: impl IntoIterator<Item: ToString>) -> String {
    match &items.into_iter().map(|itemsize| itemsize.to_string()).collect_vec()[..] {
        [one] => format!("({one},)"),
        items => format!("({})", items.join(", ")),
    }
}
