//! In a bucket, a job's parts write in place, under one [`OutputClaim`] for the whole job.

use std::{env, fs};

use super::{FileCount, JobOutput, OutputParts};
use crate::{
    base::error::{Error, Result},
    storage::{
        Location, Planned, StagedOutput,
        output::claim::{OutputClaim, put_tree},
    },
};

pub struct InBucket {
    pub output: Location,
    /// Names the job in the claim's marker.
    pub token: String,
    /// Put when publishing begins. If the claim is then gone, the output was published, and not removed by another run.
    pub publishing: Location,
}

impl InBucket {
    fn claim(&self) -> OutputClaim {
        OutputClaim::held(&self.output, &self.token)
    }
}

impl JobOutput for InBucket {
    fn begin(&self, output: &OutputParts) -> Result<()> {
        if self.claim().is_held()? {
            return Ok(());
        }
        OutputClaim::take(&(output.place)(output.force)?, &self.token).map(drop)
    }

    fn draft(&self) -> Result<StagedOutput> {
        self.claim().check()?;
        StagedOutput::begin(&env::temp_dir())
    }

    /// The writer has sent all but the shards that were never full.
    fn commit(&self, array: &Planned, _member: &str, draft: &StagedOutput) -> Result<FileCount> {
        self.claim().check()?;
        put_tree(&array.path, &draft.path()).map(|()| FileCount::default())
    }

    fn is_published(&self, _place: &Location) -> Result<bool> {
        Ok(self.publishing.read()?.is_some() && !OutputClaim::is_taken(&self.output)?)
    }

    fn publish(&self, output: &OutputParts, _written: FileCount) -> Result<()> {
        let draft = self.draft()?;
        let top = draft.path();
        output.group.map_or(Ok(()), |group| group.begin(&top))?;
        for (member, array) in &output.arrays {
            let folder = if member.is_empty() { top.clone() } else { top.join(member) };
            let above = folder.parent().expect("it is in the draft");
            fs::create_dir_all(above).map_err(|cause| Error::io(above, cause))?;
            array.create(&folder)?.write_metadata()?;
            array.target.group().map_or(Ok(()), |group| group.finish(&folder))?;
        }
        output.group.map_or(Ok(()), |group| group.finish(&top))?;
        // What is there is this job's own.
        let place = (output.place)(true)?;
        self.publishing.put(b"")?;
        self.claim().publish(&top, &place)
    }

    fn remove(&self) -> Result<()> {
        self.claim().abandon()
    }
}
