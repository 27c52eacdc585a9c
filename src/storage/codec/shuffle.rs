//! Undoes the byte shuffle of HDF5 and numcodecs, which stores the first bytes of all elements, then the second.

use multiversion::multiversion;

/// The slices are of one length. Bytes past the last whole element, such as a checksum's, stay where they are.
pub fn unshuffle(from: &[u8], to: &mut [u8], itemsize: usize) {
    let count = from.len() / itemsize;
    let (planes, spare) = from.split_at(count * itemsize);
    let (elements, rest) = to.split_at_mut(count * itemsize);
    rest.copy_from_slice(spare);
    match itemsize {
        1 => elements.copy_from_slice(planes),
        2 => interleave::<2>(planes, elements),
        4 => interleave::<4>(planes, elements),
        8 => interleave::<8>(planes, elements),
        _ => {
            for (byte, plane) in planes.chunks_exact(count.max(1)).enumerate() {
                elements.chunks_exact_mut(itemsize).zip(plane).for_each(|(element, &value)| element[byte] = value);
            }
        }
    }
}

/// With the element's size known, the compiler turns this into vector shuffles.
#[multiversion(targets("x86_64+avx2"))]
fn interleave<const ITEM: usize>(planes: &[u8], elements: &mut [u8]) {
    let (elements, _) = elements.as_chunks_mut::<ITEM>();
    let count = elements.len();
    let planes: [&[u8]; ITEM] = std::array::from_fn(|byte| &planes[byte * count..][..count]);
    for index in 0..count {
        for byte in 0..ITEM {
            elements[index][byte] = planes[byte][index];
        }
    }
}
