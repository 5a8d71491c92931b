//! The five calls that reach another rank's memory, each turned into an order.
//!
//! Invariant: an order names the target's memory by address, so the target needs none of the
//! origin's datatypes.

use std::ops::ControlFlow;

use glassmpi::Rank;
use glassmpi::trace::Call;

use super::Window;
use super::order::{Order, Run, Verb};
use super::origin::Errand;
use crate::abi::*;
use crate::datatype::{Buffer, Datatype, Family, Names, Packed, Predefined, TypeMap, Typed};
use crate::error::{Result, count_of, fail, require};
use crate::op::BuiltIn;

const ORIGIN: Names = &["origin_addr", "origin_count", "origin_datatype"];

/// The arguments `target_rank`, `target_disp`, `target_count` and `target_datatype`.
#[derive(Clone, Copy)]
pub struct Target(pub c_int, pub MPI_Aint, pub c_int, pub MPI_Datatype);

/// The memory that a [`Target`] names.
struct Reached {
    rank: Rank,
    runs: Vec<Run>,
    len: usize,
}

impl Window {
    pub fn put(&self, call: Call, origin: Typed, target: Target) -> Result<()> {
        let Some(reached) = self.reach(target)? else { return Ok(()) };
        let data = Packed::to_read(origin.check(ORIGIN)?)?;
        fits(("origin", data.len()), ("target", reached.len))?;
        self.send(call, reached, Verb::Put.into(), Some(data), None)
    }

    pub fn get(&self, call: Call, origin: Typed, target: Target) -> Result<()> {
        let Some(reached) = self.reach(target)? else { return Ok(()) };
        let answer = Packed::to_write(origin.check(ORIGIN)?)?;
        fits(("target", reached.len), ("origin", answer.len()))?;
        self.send(call, reached, Verb::Get.into(), None, Some(answer))
    }

    pub fn accumulate(&self, call: Call, origin: Typed, target: Target, op: MPI_Op) -> Result<()> {
        let Some(reached) = self.reach(target)? else { return Ok(()) };
        let data = Packed::to_read(origin.check(ORIGIN)?)?;
        fits(("origin", data.len()), ("target", reached.len))?;
        if data.len() == 0 {
            return Ok(());
        }
        let (ours, theirs) = (element(origin.2, ORIGIN[2])?, element(target.3, "target_datatype")?);
        require!(
            (ours.family, ours.size) == (theirs.family, theirs.size),
            MPI_ERR_TYPE,
            "origin_datatype is made of {}, but target_datatype of {}",
            ours.name,
            theirs.name
        );
        self.send(call, reached, computing(Verb::Accumulate, op, theirs)?, Some(data), None)
    }

    pub fn fetch_and_op(
        &self,
        call: Call,
        [origin, result]: [Address; 2],
        target: Target,
        op: MPI_Op,
    ) -> Result<()> {
        let order = computing(Verb::FetchAndOp, op, predefined(target.3)?)?;
        let Some(reached) = self.reach(target)? else { return Ok(()) };
        let operands = if BuiltIn::named_by(op) == Some(BuiltIn::NoOp) { 0 } else { 1 };
        let data = Packed::copy_of(Typed(origin, operands, target.3).check(ORIGIN)?)?;
        let answer = Packed::to_write(one("result_addr", result, target.3)?)?;
        self.send(call, reached, order, Some(data), Some(answer))
    }

    pub fn compare_and_swap(
        &self,
        call: Call,
        [origin, compare, result]: [Address; 3],
        target: Target,
    ) -> Result<()> {
        let Predefined { family, name, .. } = predefined(target.3)?;
        let is_exact =
            matches!(family, Family::Signed | Family::Unsigned | Family::Logical | Family::Byte);
        require!(
            is_exact,
            MPI_ERR_TYPE,
            "datatype is {name}, but must be an integer, a logical or a byte"
        );
        let Some(reached) = self.reach(target)? else { return Ok(()) };
        let both = [one("origin_addr", origin, target.3)?, one("compare_addr", compare, target.3)?];
        let data = Packed::copy_of(Buffer::joined(&both)?)?;
        let answer = Packed::to_write(one("result_addr", result, target.3)?)?;
        self.send(call, reached, Verb::CompareAndSwap.into(), Some(data), Some(answer))
    }

    /// Checks the target's arguments, and gives `None` for `MPI_PROC_NULL`.
    fn reach(&self, Target(rank, disp, count, datatype): Target) -> Result<Option<Reached>> {
        let (count, datatype) =
            (count_of("target_count", count)?, Datatype::committed(datatype, "target_datatype")?);
        let Some(rank) = self.member("target_rank", rank)? else { return Ok(None) };
        self.require_access(rank)?;
        let too_large =
            || fail!(MPI_ERR_COUNT, "target_count is {count}, which is more than memory can hold");
        let map = datatype.map.contiguous(count).ok_or_else(too_large)?;
        let mut runs = Vec::new();
        if map.size > 0 {
            let _ = map.layout.walk(self.address(rank, disp, &map)?, &mut |address, len| {
                runs.push([address as usize, len]);
                ControlFlow::Continue(())
            });
        }
        Ok(Some(Reached { rank, runs, len: map.size }))
    }

    /// In a dynamic window a displacement is an address, and only the target can check it.
    fn address(&self, rank: Rank, disp: MPI_Aint, map: &TypeMap) -> Result<isize> {
        let Some(part) = self.parts.as_ref().map(|parts| parts[rank]) else { return Ok(disp) };
        require!(disp >= 0, MPI_ERR_DISP, "target_disp is {disp}, and must not be negative");
        let offset = disp as i128 * part.disp_unit as i128;
        let (from, to) =
            (offset + map.true_bounds.lower as i128, offset + map.true_bounds.upper as i128);
        require!(
            0 <= from && to <= part.size as i128,
            MPI_ERR_RMA_RANGE,
            "target_disp is {disp}, which means bytes {from}..{to}, but rank {rank}'s window has {} bytes",
            part.size
        );
        Ok((part.base as isize).wrapping_add(offset as isize))
    }

    fn send(
        &self,
        call: Call,
        reached: Reached,
        order: Order,
        data: Option<Packed>,
        answer: Option<Packed>,
    ) -> Result<()> {
        let Some(&first) = reached.runs.first() else { return Ok(()) };
        let order = Order { runs: reached.runs.len(), first, ..order };
        self.issue(call, reached.rank, Errand { order, runs: reached.runs, data, answer })
    }
}

fn fits((from, len): (&str, usize), (to, room): (&str, usize)) -> Result<()> {
    require!(
        len <= room,
        MPI_ERR_TRUNCATE,
        "{from}_count and its type give {len} bytes, but {to}_count and its type only {room}"
    );
    Ok(())
}

fn one(name: &str, address: Address, datatype: MPI_Datatype) -> Result<Buffer> {
    Buffer::new(name, address, 1, datatype.get("datatype")?.as_ref())
}

fn predefined(datatype: MPI_Datatype) -> Result<&'static Predefined> {
    let derived =
        || fail!(MPI_ERR_TYPE, "datatype is {datatype:?}, a derived type, but must be predefined");
    datatype.get("datatype")?.predefined.ok_or_else(derived)
}

/// The one predefined type that `datatype` is made of.
fn element(datatype: MPI_Datatype, name: &str) -> Result<&'static Predefined> {
    let mixed =
        || fail!(MPI_ERR_TYPE, "{name} is {datatype:?}, which mixes several predefined types");
    datatype.get(name)?.map.made_of.ok_or_else(mixed)
}

fn computing(verb: Verb, op: MPI_Op, element: &'static Predefined) -> Result<Order> {
    let Some(built_in) = BuiltIn::named_by(op) else {
        op.get("op")?;
        return Err(fail!(
            MPI_ERR_OP,
            "op is {op:?}, but a one-sided call needs a predefined operation"
        ));
    };
    let applies = matches!(built_in, BuiltIn::Replace | BuiltIn::NoOp)
        || built_in.reduction(element).is_some();
    require!(
        applies,
        MPI_ERR_OP,
        "op is {}, which is not defined on datatype {}",
        built_in.name(),
        element.name
    );
    Ok(Order { op: op.number(), datatype: element.number, ..verb.into() })
}
