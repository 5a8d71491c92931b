//! Info objects, which may be used before `MPI_Init` too.

use crate::abi::*;
use crate::boundary::{at_any_time, export};
use crate::error::{Result, not_negative, require};
use crate::info::Info;
use crate::threads::lock;

export!(
    #[also(PMPI_Info_create)]
    pub unsafe extern "C" fn MPI_Info_create(info: Out<MPI_Info>) -> c_int {
        at_any_time(CALL, || {
            info.place("info")?.set(MPI_Info::new(Info::default())?);
            Ok(())
        })
    }

    #[also(PMPI_Info_set)]
    pub unsafe extern "C" fn MPI_Info_set(
        info: MPI_Info,
        key: In<c_char>,
        value: In<c_char>,
    ) -> c_int {
        at_any_time(CALL, || {
            let (info, key, value) = (info.get("info")?, checked(key)?, value.text("value")?);
            require!(
                value.len() <= MPI_MAX_INFO_VAL,
                MPI_ERR_INFO_VALUE,
                "value has {} characters, and may have {MPI_MAX_INFO_VAL}",
                value.len()
            );
            lock(&info.0).insert(key, value.to_vec());
            Ok(())
        })
    }

    /// `valuelen` does not count the terminator.
    #[also(PMPI_Info_get)]
    pub unsafe extern "C" fn MPI_Info_get(
        info: MPI_Info,
        key: In<c_char>,
        valuelen: c_int,
        value: Out<c_char>,
        flag: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            let (room, found) =
                (not_negative(MPI_ERR_ARG, "valuelen", valuelen)? + 1, look_up(info, key)?);
            flag.set("flag", found.is_some().into())?;
            found.map_or(Ok(()), |found| value.set_text("value", room, found).map(drop))
        })
    }

    /// `buflen` counts the terminator, and is set to the room that the whole value needs.
    #[also(PMPI_Info_get_string)]
    pub unsafe extern "C" fn MPI_Info_get_string(
        info: MPI_Info,
        key: In<c_char>,
        buflen: Out<c_int>,
        value: Out<c_char>,
        flag: Out<c_int>,
    ) -> c_int {
        at_any_time(CALL, || {
            let (buflen, found) = (buflen.place("buflen")?, look_up(info, key)?);
            let room = not_negative(MPI_ERR_ARG, "buflen", buflen.get())?;
            if let Some(found) = &found {
                value.set_text("value", room, found)?;
                buflen.set(found.len() as c_int + 1);
            }
            flag.set("flag", found.is_some().into())
        })
    }

    #[also(PMPI_Info_free)]
    pub unsafe extern "C" fn MPI_Info_free(info: Out<MPI_Info>) -> c_int {
        at_any_time(CALL, || MPI_Info::free_at("info", info.place("info")?))
    }
);

fn checked(key: In<c_char>) -> Result<Vec<u8>> {
    let key = key.text("key")?;
    require!(
        (1..=MPI_MAX_INFO_KEY).contains(&key.len()),
        MPI_ERR_INFO_KEY,
        "key has {} characters, and must have 1 to {MPI_MAX_INFO_KEY}",
        key.len()
    );
    Ok(key.to_vec())
}

fn look_up(info: MPI_Info, key: In<c_char>) -> Result<Option<Vec<u8>>> {
    Ok(lock(&info.get("info")?.0).get(&checked(key)?).cloned())
}
