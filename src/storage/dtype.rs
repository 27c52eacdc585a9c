//! Element types, in NumPy's terms.

use std::fmt;

use half::f16;
use serde_json::Value;

/// An element must fit a staging buffer.
pub const MAX_ITEMSIZE: u64 = 1 << 20;
const NATIVE_IS_BIG: bool = cfg!(target_endian = "big");

/// NumPy's names for the types that have one, each with its letter and size.
const NAMES: [(&str, char, u64); 14] = [
    ("bool", 'b', 1),
    ("int8", 'i', 1),
    ("int16", 'i', 2),
    ("int32", 'i', 4),
    ("int64", 'i', 8),
    ("uint8", 'u', 1),
    ("uint16", 'u', 2),
    ("uint32", 'u', 4),
    ("uint64", 'u', 8),
    ("float16", 'f', 2),
    ("float32", 'f', 4),
    ("float64", 'f', 8),
    ("complex64", 'c', 8),
    ("complex128", 'c', 16),
];

/// The types that can be computed with, in the order of [`NAMES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
}

impl Number {
    const ALL: [Self; 12] = {
        use Number::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64]
    };
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dtype {
    /// NumPy's letter for the kind of type, such as `f` or `U`. A structured type is `V`.
    pub(super) kind: char,
    size: u64,
    pub(super) big_endian: bool,
    /// What a date or a duration counts, such as `ns` or `10s`.
    pub(super) unit: Option<String>,
    /// The `[name, type]` or `[name, type, shape]` of each field of a structured type.
    pub(super) fields: Option<Vec<Value>>,
}

/// A real number of any type, for the few values that the metadata and the filters handle.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Int(i128),
    Float(f64),
}

impl Scalar {
    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }
}

impl Dtype {
    /// In this machine's byte order.
    pub fn of(number: Number) -> Self {
        let (_, kind, size) = NAMES[number as usize];
        Self::plain(kind, size).in_order(NATIVE_IS_BIG)
    }

    pub(super) fn plain(kind: char, size: u64) -> Self {
        Self { kind, size, big_endian: false, unit: None, fields: None }
    }

    /// Reads a name such as `float32` or `datetime64[ns]`, or a type string such as `<f4`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let unknown = || format!("`{text}` is not a NumPy type of fixed size, such as float32, int16 or <U8");
        if let Some(&(_, kind, size)) = NAMES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(text)) {
            return Ok(Self::plain(kind, size).in_order(NATIVE_IS_BIG));
        }
        let big_endian = text.starts_with('>') || (NATIVE_IS_BIG && !text.starts_with('<'));
        let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
        let code = code.replace("datetime64", "M8").replace("timedelta64", "m8");
        let (code, unit) = match code.strip_suffix(']').and_then(|code| code.split_once('[')) {
            Some((code @ ("M8" | "m8"), unit)) if unit.chars().all(char::is_alphanumeric) => (code, Some(unit.into())),
            _ => (code.as_str(), None),
        };
        let mut letters = code.chars();
        let size = match (letters.next(), letters.as_str().parse::<u32>().map(u64::from)) {
            (Some('O'), _) => return Err("the elements are Python objects, which have no fixed size".into()),
            (Some('b'), Ok(size @ 1))
            | (Some('i' | 'u'), Ok(size @ (1 | 2 | 4 | 8)))
            | (Some('f'), Ok(size @ (2 | 4 | 8 | 12 | 16)))
            | (Some('c'), Ok(size @ (8 | 16 | 24 | 32)))
            | (Some('M' | 'm'), Ok(size @ 8))
            | (Some('S' | 'V'), Ok(size)) => size,
            (Some('U'), Ok(characters)) => 4 * characters,
            _ => return Err(unknown()),
        };
        Self { unit, ..Self::plain(code.as_bytes()[0].into(), size) }.in_order(big_endian).checked()
    }

    /// Reads the `descr` of a `.npy` header, which is also the `dtype` of Zarr 2.
    pub fn from_descr(descr: &Value) -> Result<Self, String> {
        let fields = match descr {
            Value::String(text) => return Self::parse(text),
            Value::Array(fields) => fields,
            _ => return Err("the element type is missing".into()),
        };
        let mut size = 0u64;
        for field in fields {
            let repeats = match &field[2] {
                Value::Null => Some(1),
                Value::Array(shape) => shape.iter().try_fold(1u64, |count, length| count.checked_mul(length.as_u64()?)),
                count => count.as_u64(),
            };
            let repeats = repeats.ok_or("a field of the element type has a bad shape")?;
            size = size.saturating_add(Self::from_descr(&field[1])?.size.saturating_mul(repeats));
        }
        Self { fields: Some(fields.clone()), ..Self::plain('V', size) }.checked()
    }

    pub(super) fn checked(self) -> Result<Self, String> {
        match self.size {
            1..=MAX_ITEMSIZE => Ok(self),
            size => Err(format!("an element must take from 1 byte to 1 MiB, not {size} bytes")),
        }
    }

    pub fn descr(&self) -> Value {
        if let Some(fields) = &self.fields {
            return fields.clone().into();
        }
        let order = if self.word() == 1 { '|' } else { ['<', '>'][usize::from(self.big_endian)] };
        let count = if self.kind == 'U' { self.size / 4 } else { self.size };
        let unit = self.unit.as_ref().map_or(String::new(), |unit| format!("[{unit}]"));
        format!("{order}{}{count}{unit}", self.kind).into()
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn number(&self) -> Option<Number> {
        Number::ALL.get(self.position()?).copied()
    }

    pub(super) fn name(&self) -> Option<&'static str> {
        self.position().map(|position| NAMES[position].0)
    }

    fn position(&self) -> Option<usize> {
        NAMES.iter().position(|&(_, kind, size)| (kind, size) == (self.kind, self.size))
    }

    /// The bytes that a change of byte order reverses at a time.
    pub(super) fn word(&self) -> usize {
        match self.kind {
            'b' | 'S' | 'V' => 1,
            'U' => 4,
            'c' => self.size as usize / 2,
            _ => self.size as usize,
        }
    }

    pub(super) fn in_order(self, big_endian: bool) -> Self {
        Self { big_endian: big_endian && self.word() > 1, ..self }
    }

    pub fn native(self) -> Self {
        self.in_order(NATIVE_IS_BIG)
    }

    pub fn is_native(&self) -> bool {
        self.word() == 1 || self.big_endian == NATIVE_IS_BIG
    }

    pub fn is_float(&self) -> bool {
        self.kind == 'f'
    }

    /// Reverses the byte order of every element.
    pub fn swap_bytes(&self, elements: &mut [u8]) {
        fn reverse<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|word| word.reverse());
        }
        match self.word() {
            2 => reverse::<2>(elements),
            4 => reverse::<4>(elements),
            8 => reverse::<8>(elements),
            word => elements.chunks_exact_mut(word).for_each(<[u8]>::reverse),
        }
    }

    /// The value of one element, of a real type of up to 8 bytes.
    pub(super) fn load(&self, element: &[u8]) -> Scalar {
        let push = |bits: u64, &byte| bits << 8 | u64::from(byte);
        let bits = if self.big_endian { element.iter().fold(0, push) } else { element.iter().rfold(0, push) };
        let spare = 64 - 8 * self.size;
        match (self.kind, self.size) {
            ('f', 2) => Scalar::Float(f16::from_bits(bits as u16).into()),
            ('f', 4) => Scalar::Float(f32::from_bits(bits as u32).into()),
            ('f', _) => Scalar::Float(f64::from_bits(bits)),
            ('i', _) => Scalar::Int(((bits << spare) as i64 >> spare).into()),
            _ => Scalar::Int(bits.into()),
        }
    }

    /// Casts as NumPy does: floats round, and integers wrap.
    pub(super) fn store(&self, value: Scalar, element: &mut [u8]) {
        let bits = match (self.kind, self.size) {
            ('f', 2) => f16::from_f64(value.float()).to_bits().into(),
            ('f', 4) => (value.float() as f32).to_bits().into(),
            ('f', _) => value.float().to_bits(),
            ('b', _) => (value.float() != 0.0).into(),
            _ => value.int() as u64,
        };
        element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
        if self.big_endian {
            element.reverse();
        }
    }

    /// What is left of a value once it is stored.
    pub(super) fn cast(&self, value: Scalar) -> Scalar {
        let element = &mut [0; 8][..self.size as usize];
        self.store(value, element);
        self.load(element)
    }

    /// The value as stored, if this type holds it: an integer type exactly, and a float without overflow.
    pub(super) fn hold(&self, value: Scalar) -> Option<Scalar> {
        let stored = self.cast(value);
        let holds = match value {
            _ if self.is_float() => stored.float().is_finite() || !value.float().is_finite(),
            Scalar::Int(value) => stored.int() == value,
            Scalar::Float(value) => stored.float() == value,
        };
        holds.then_some(stored)
    }

    pub(super) fn element(&self, value: Scalar) -> Vec<u8> {
        let mut element = vec![0; self.size as usize];
        self.store(value, &mut element);
        element
    }

    /// NumPy's `promote_types`, for two real types.
    pub(super) fn promoted(&self, other: &Self) -> Self {
        let kind = match (self.kind, other.kind) {
            ('b', kind) | (kind, 'b') => kind,
            ('f', _) | (_, 'f') => 'f',
            ('u', 'u') => 'u',
            _ => 'i',
        };
        // It takes twice the bytes to hold the integers of another kind.
        let needs = |own: &Self| if own.kind == kind || own.kind == 'b' { own.size } else { 2 * own.size };
        match needs(self).max(needs(other)) {
            size @ ..=8 => Self::plain(kind, size),
            _ => Self::plain('f', 8),
        }
    }

    /// The name and type of each field, unless this is no record or has padding, titles or subarrays.
    pub(super) fn plain_fields(&self) -> Option<Vec<(&str, Self)>> {
        let fields = self.fields.as_ref()?.iter().map(|field| {
            let name = field[0].as_str().filter(|name| !name.is_empty() && field[2].is_null())?;
            Some((name, Self::from_descr(&field[1]).ok()?))
        });
        fields.collect()
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.name(), self.descr()) {
            (Some(name), _) => f.write_str(name),
            (None, Value::String(code)) => f.write_str(&code),
            _ => write!(f, "records of {} bytes", self.size),
        }
    }
}
