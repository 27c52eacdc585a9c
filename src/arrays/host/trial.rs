//! Times a kernel on a small job that is like the real one, with no file.

use std::time::{Duration, Instant};

use crate::{
    arrays::{ArrayJob, Buffer, steps::Step},
    base::{error::Result, memory, threads},
};

/// The first time through also gets the buffers' pages, and the quickest counts.
const ROUNDS: usize = 3;
/// No further round is begun after this long.
const LONG_ENOUGH: Duration = Duration::from_millis(150);

impl ArrayJob {
    /// The seconds that the computations of one pass take on all cores. What would be read is noise.
    ///
    /// It is not a number if the pass's buffers do not fit the cap.
    pub fn time_kernel<T: Clone + Sync>(
        &self,
        steps: &[Step<T>],
        mut kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    ) -> Result<f64> {
        let Some((Step::Pass(pass), steps)) = steps.split_first() else { return Ok(f64::NAN) };
        if pass.buffers.iter().copied().fold(pass.private, u64::saturating_add) > self.room() {
            return Ok(f64::NAN);
        }
        let mut buffers = pass.buffers.iter().map(|&bytes| Buffer::new(bytes).map(Some)).collect::<Result<Vec<_>>>()?;
        let is_read = |index| steps.iter().any(|step| matches!(step, Step::Read { buffer, .. } if *buffer == index));
        let sources = buffers.iter_mut().flatten().enumerate().filter(|&(index, _)| is_read(index));
        sources.for_each(|(_, buffer)| fill_with_noise(buffer));

        let mut round = || -> Result<Duration> {
            let began = Instant::now();
            for step in steps {
                let Step::Compute { task, buffers: named } = step else { continue };
                let mut own: Vec<Buffer> = named.iter().filter_map(|&index| buffers[index].take()).collect();
                kernel(task.clone(), &mut own)?;
                named.iter().zip(own).for_each(|(&index, buffer)| buffers[index] = Some(buffer));
            }
            Ok(began.elapsed())
        };
        let (started, mut least) = (Instant::now(), Duration::MAX);
        let cores = threads::pool(self.compute_threads())?;
        for done in 0..ROUNDS {
            if done < 2 || started.elapsed() < LONG_ENOUGH {
                least = least.min(cores.install(&mut round)?);
            }
        }
        memory::release_freed();
        Ok(least.as_secs_f64())
    }
}

/// Every second byte is fixed, which keeps a float of any width between 2⁻¹⁵ and 2. NaN and tiny floats have speeds of
/// their own, and so have `exp` and `sin` of large ones.
fn fill_with_noise(buffer: &mut [u8]) {
    fastrand::Rng::with_seed(0).fill(buffer);
    buffer.iter_mut().skip(1).step_by(2).for_each(|byte| *byte = 0x3F);
}
