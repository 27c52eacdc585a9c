//! Zarr arrays with seeded damage to their metadata, their chunks and their shards' indexes.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::storage::{IoPool, Stored, Workspaces};

const ROUNDS: usize = 150;
/// Damaged metadata may ask for more than a test should take.
const MOST_BYTES: u64 = 1 << 20;

fn codec(name: &str, configuration: Value) -> Value {
    json!({"name": name, "configuration": configuration})
}

/// Has the crate write one chunk of 12 × 20 `uint16` with these compressors, and returns its elements.
fn write_array(folder: &Path, compressors: &[Value]) -> Vec<u8> {
    let (seed, array) = (folder.join("seed.zarr"), folder.join("array.zarr"));
    let bytes = codec("bytes", json!({"endian": "little"}));
    let metadata = json!({
        "zarr_format": 3, "node_type": "array", "shape": [12, 20], "data_type": "uint16", "fill_value": 7,
        "chunk_grid": codec("regular", json!({"chunk_shape": [12, 20]})), "chunk_key_encoding": "default",
        "codecs": ([&[bytes], compressors].concat()), "attributes": {"scale_factor": 2}, "dimension_names": ["y", "x"],
    });
    fs::create_dir(&seed).unwrap();
    fs::write(seed.join("zarr.json"), metadata.to_string()).unwrap();

    let elements: Vec<u8> = (0..240u16).flat_map(|index| (index / 9).to_le_bytes()).collect();
    let job = between(&seed, &array).unwrap();
    let steps = || copy_steps(&job, &DIRECT, &[12, 20]).into_iter();
    let kernel = |(), buffers: &mut [Buffer]| {
        buffers[0].copy_from_slice(&elements);
        Ok(())
    };
    execute::run(&job, &[], steps, kernel, execute::Run::Whole(&RunOptions::default()), &Budget::default()).unwrap();
    elements
}

/// Makes the one chunk the first of two in a shard whose index has no checksum to hide damage behind.
fn shard(metadata: &mut Value, chunk: &mut Vec<u8>) {
    let index = [0, chunk.len() as u64, u64::MAX, u64::MAX];
    chunk.extend(index.into_iter().flat_map(u64::to_le_bytes));
    let inner = json!({"chunk_shape": [12, 20], "codecs": metadata["codecs"], "index_codecs": ["bytes"]});
    metadata["codecs"] = json!([codec("sharding_indexed", inner)]);
    metadata["chunk_grid"]["configuration"]["chunk_shape"] = json!([24, 20]);
}

fn damage_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    // Sizes and offsets lie in the headers at the start, and in the index at the end.
    let near = rng.usize(..bytes.len().min(32));
    let at = [near, bytes.len() - 1 - near, rng.usize(..bytes.len())][rng.usize(..3)];
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 => bytes[at] = [0, 0x7f, 0x80, 0xff][rng.usize(..4)],
        3 | 4 => bytes[at] = rng.u8(..),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

fn damage_value(value: &mut Value, rng: &mut Rng) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && rng.u8(..8) > 0 {
        return damage_value(children.swap_remove(rng.usize(..children.len())), rng);
    }
    let odd = json!([
        0,
        1,
        3,
        -1,
        0.5,
        1u64 << 31,
        1u64 << 61,
        u64::MAX,
        null,
        true,
        "",
        "NaN",
        "0xffff",
        "big",
        "float16",
        "complex128",
        "blosc",
        "shuffle",
        "delta",
        [],
        [1],
        [0, 0],
        {},
        codec("transpose", json!({"order": [1, 0]})),
        codec("astype", json!({"encode_dtype": "f8", "decode_dtype": "u1"})),
    ]);
    *value = rng.choice(odd.as_array().unwrap()).unwrap().clone();
}

/// Plans a copy, and reads all of the array if it is small.
fn read_all(array: &Path) -> Result<Option<Vec<u8>>> {
    let job = job(&json!({"input": array, "memory": "1 GiB"}))?;
    let stored = &Stored::of_zarr(&array.into()).unwrap();
    let layout = &stored.layout;
    if [layout.bytes(), layout.grain_bytes(), job.workspace_buffer].iter().any(|&bytes| bytes > MOST_BYTES) {
        return Ok(None);
    }
    let pool = IoPool::new(4, Workspaces::new(1, job.workspace_buffer)?, Default::default())?;
    let mut buffer = Buffer::new(layout.bytes())?;
    stored.open()?.read_into(&mut buffer, &layout.whole(), layout.itemsize, &pool)?;
    Ok(Some(buffer.to_vec()))
}

#[rstest::rstest]
fn damage_is_bad_input_and_never_a_panic(
    #[values("none", "zstd", "gzip", "zlib", "lz4", "blosc:lz4", "blosc:zstd", "blosc:blosclz", "blosc:snappy")]
    compressor: &str,
) {
    let compressors = match compressor.split_once(':') {
        Some((name, library)) => vec![codec(name, json!({"cname": library, "shuffle": "bitshuffle", "blocksize": 0}))],
        None => Vec::from_iter((compressor != "none").then(|| codec(compressor, json!({"level": 1})))),
    };
    let folder = tempfile::tempdir().unwrap();
    let elements = write_array(folder.path(), &compressors);
    let array = folder.path().join("array.zarr");
    let files = [array.join("zarr.json"), array.join("c/0/0")];
    let plain: (Value, _) =
        (serde_json::from_slice(&fs::read(&files[0]).unwrap()).unwrap(), fs::read(&files[1]).unwrap());
    let mut sharded = plain.clone();
    shard(&mut sharded.0, &mut sharded.1);
    let read_as = |(metadata, chunk): &(Value, Vec<u8>)| {
        fs::write(&files[0], metadata.to_string()).and_then(|()| fs::write(&files[1], chunk)).unwrap();
        read_all(&array)
    };

    let mut rng = Rng::with_seed(plain.1.len() as u64);
    for whole in [plain, sharded] {
        assert_eq!(read_as(&whole).unwrap().unwrap(), elements);
        let mut refused = 0;
        for _ in 0..ROUNDS {
            let mut damaged = whole.clone();
            if rng.bool() {
                damage_value(&mut damaged.0, &mut rng)
            } else {
                damage_bytes(&mut damaged.1, &mut rng)
            }
            if let Err(error) = read_as(&damaged) {
                assert!(error.exit_code() == 2 && error.to_string().contains("array.zarr"), "{error}: {damaged:?}");
                refused += 1;
            }
        }
        assert!((ROUNDS / 4..ROUNDS).contains(&refused), "{refused}");
    }
}
