//! The replayed steps, on real files.

use super::{
    axes::{Axes, Matrix},
    kernel::{self, Float, Format, Kernel, Task},
    problem::{Problem, Scheme},
    steps::{self, Access, Product},
};
use crate::{
    arrays::{
        Buffer, Number, decode,
        execute::{self, Run},
        steps::Step,
    },
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    kind::Execution,
};

pub fn execute(problem: &Problem, scheme: &Scheme, run: Run, budget: &Budget) -> Result<Execution> {
    let execute = if problem.summed_in == Number::F64 { execute_in::<f64> } else { execute_in::<f32> };
    execute(problem, scheme, run, budget)
}

fn execute_in<T: Float>(problem: &Problem, scheme: &Scheme, run: Run, budget: &Budget) -> Result<Execution> {
    execute::run(
        &problem.job,
        &steps::scratch(problem, scheme),
        || steps::steps_in(problem, scheme, run.part()),
        kernel::<T>(problem, scheme, budget),
        run,
        budget,
    )
}

/// The seconds that the products among some steps take.
pub fn time(problem: &Problem, scheme: &Scheme, steps: &[Step<Product>]) -> Result<f64> {
    let budget = Budget::default();
    match problem.summed_in {
        Number::F64 => problem.job.time_kernel(steps, kernel::<f64>(problem, scheme, &budget)),
        _ => problem.job.time_kernel(steps, kernel::<f32>(problem, scheme, &budget)),
    }
}

fn kernel<T: Float>(
    problem: &Problem,
    scheme: &Scheme,
    budget: &Budget,
) -> impl FnMut(Product, &mut [Buffer]) -> Result<()> {
    let formats = Matrix::OPERANDS.map(|matrix| {
        let operand = &problem.operands[matrix as usize];
        let loader = || decode::loader(operand.number, operand.packing.as_ref(), T::nearest);
        Format {
            itemsize: problem.layout(matrix).itemsize as usize,
            load: problem.converts(matrix).then(loader),
            is_column_major: operand.is_column_major(),
        }
    });
    let kernel = Kernel::new(problem.largest(scheme.block), formats, problem.job.compute_threads());
    move |product: Product, buffers: &mut [Buffer]| {
        let mirrors = scheme.symmetric && product.spans.inner.end == problem.shape.inner;
        multiply(&kernel, &product, scheme.symmetric && product.is_on_diagonal(), mirrors, buffers, budget)
    }
}

fn multiply<T: Float>(
    kernel: &Kernel<T>,
    product: &Product,
    is_symmetric: bool,
    mirrors: bool,
    buffers: &mut [Buffer],
    budget: &Budget,
) -> Result<()> {
    let [left, right, output, mirror @ ..] = buffers else { unreachable!("the replay counted the buffers") };
    let sides = Axes::from_fn(|axis| (product.spans[axis].end - product.spans[axis].start) as usize);
    let blocks = [&left[..], if is_symmetric { &left[..] } else { &right[..] }];
    let task = Task { sides, blocks, add: product.access == Access::ReadWrite, is_symmetric };
    let output = output.values_mut::<T>();
    // Under a large cap one product takes minutes, and Ctrl-C should not.
    if !kernel.multiply(task, output, || budget.is_interrupted()) {
        return Err(Error::Cancelled);
    }
    if mirrors && is_symmetric {
        kernel::mirror_in_place(output, sides.rows);
    } else if mirrors {
        kernel::mirror(output, sides.of(Matrix::Output), mirror[0].values_mut());
    }
    Ok(())
}
