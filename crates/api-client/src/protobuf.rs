//! The protobuf form of metadata lists, which is much cheaper than JSON on both ends.
//!
//! Fields are picked by number straight off the wire. Generated code would allocate each string
//! anew, which was a third of the CPU time of a scan.

use api_types::{Meta, OwnerRef, Pairs};
use bytes::Bytes;
use jiff::Timestamp;

use super::{Item, Manager, Page};

pub const MAGIC: &[u8] = b"k8s\0";

#[derive(Debug, thiserror::Error)]
#[error("malformed protobuf")]
pub struct Malformed;

type Result<T> = std::result::Result<T, Malformed>;

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}
use Value::{Bytes as Raw, Number};

/// Visits each field of a message, with its number.
fn each<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Value<'a>) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        let key = varint(&mut message)?;
        let length = match key & 7 {
            0 => {
                visit(key >> 3, Number(varint(&mut message)?))?;
                continue;
            }
            1 => 8,
            2 => usize::try_from(varint(&mut message)?).map_err(|_| Malformed)?,
            5 => 4,
            _ => return Err(Malformed),
        };
        visit(key >> 3, Raw(message.split_off(..length).ok_or(Malformed)?))?;
    }
    Ok(())
}

#[inline]
fn varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(Malformed)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed)
}

/// The content of one field; empty if the message lacks it.
fn field(message: &[u8], wanted: u64) -> Result<&[u8]> {
    let mut found = &message[..0];
    each(message, |number, value| {
        if let (true, Raw(bytes)) = (number == wanted, value) {
            found = bytes;
        }
        Ok(())
    })?;
    Ok(found)
}

/// A protobuf client can store text that is not UTF-8, and that must not spoil its object.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn set(string: &mut String, bytes: &[u8]) {
    if string.as_bytes() != bytes {
        string.clear();
        match str::from_utf8(bytes) {
            Ok(valid) => string.push_str(valid),
            Err(_) => *string = text(bytes),
        }
    }
}

/// What is inside the envelope.
fn content(body: &[u8]) -> Result<&[u8]> {
    field(body.strip_prefix(MAGIC).ok_or(Malformed)?, 2)
}

pub fn page(body: &Bytes) -> Result<Page> {
    let (mut items, mut metadata) = (Vec::new(), None);
    each(content(body)?, |number, value| {
        match (number, value) {
            (1, Raw(bytes)) => metadata = Some(bytes),
            (2, Raw(item)) => items.push(Item::Protobuf(body.slice_ref(field(item, 1)?))),
            _ => {}
        }
        Ok(())
    })?;
    // A reply without it is no list, and no proof of absence.
    let metadata = metadata.ok_or(Malformed)?;
    Ok(Page { items, resource_version: text(field(metadata, 2)?), next: text(field(metadata, 3)?) })
}

/// Overwrites `meta` with all but labels and annotations, reusing its allocations.
pub fn outline(bytes: &[u8], meta: &mut Meta) -> Result<()> {
    let mut owners = std::mem::take(&mut meta.owner_references).into_vec();
    let (mut strings, mut finalizers, mut owner_count) = ([&bytes[..0]; 7], Vec::new(), 0);
    (meta.generation, meta.creation_timestamp, meta.deletion_timestamp) = (0, None, None);
    each(bytes, |number, value| {
        match (number, value) {
            (..7, Raw(bytes)) => strings[number as usize] = bytes,
            (7, Number(generation)) => meta.generation = generation.cast_signed(),
            (8, Raw(time)) => meta.creation_timestamp = Some(timestamp(time)?),
            (9, Raw(time)) => meta.deletion_timestamp = Some(timestamp(time)?),
            (13, Raw(owner)) => {
                owner_count += 1;
                owners.resize_with(owners.len().max(owner_count), OwnerRef::default);
                reference(owner, &mut owners[owner_count - 1])?;
            }
            (14, Raw(finalizer)) => finalizers.push(text(finalizer)),
            _ => {}
        }
        Ok(())
    })?;
    set(&mut meta.name, strings[1]);
    set(&mut meta.namespace, strings[3]);
    set(&mut meta.uid, strings[5]);
    set(&mut meta.resource_version, strings[6]);
    owners.truncate(owner_count);
    (meta.owner_references, meta.finalizers) = (owners.into(), finalizers.into());
    (meta.labels, meta.annotations) = Default::default();
    Ok(())
}

fn reference(bytes: &[u8], owner: &mut OwnerRef) -> Result<()> {
    let mut strings = [&bytes[..0]; 6];
    (owner.controller, owner.block_owner_deletion) = (None, None);
    each(bytes, |number, value| {
        match (number, value) {
            (..6, Raw(bytes)) => strings[number as usize] = bytes,
            (6, Number(flag)) => owner.controller = Some(flag != 0),
            (7, Number(flag)) => owner.block_owner_deletion = Some(flag != 0),
            _ => {}
        }
        Ok(())
    })?;
    set(&mut owner.kind, strings[1]);
    set(&mut owner.name, strings[3]);
    set(&mut owner.uid, strings[4]);
    set(&mut owner.api_version, strings[5]);
    Ok(())
}

fn timestamp(time: &[u8]) -> Result<Timestamp> {
    let mut seconds = 0;
    each(time, |number, value| {
        if let (1, Number(value)) = (number, value) {
            seconds = value.cast_signed();
        }
        Ok(())
    })?;
    Ok(Timestamp::from_second(seconds).unwrap_or_default())
}

/// Each occurrence of a repeated field.
fn repeated<T>(message: &[u8], wanted: u64, read: impl Fn(&[u8]) -> Result<T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    each(message, |number, value| {
        if let (true, Raw(bytes)) = (number == wanted, value) {
            values.push(read(bytes)?);
        }
        Ok(())
    })?;
    Ok(values)
}

pub fn meta(bytes: &[u8]) -> Result<Meta> {
    let pair = |entry: &[u8]| Ok((text(field(entry, 1)?), text(field(entry, 2)?)));
    let pairs = |number| repeated(bytes, number, pair).map(Pairs::from_iter);
    let mut meta = Meta::default();
    outline(bytes, &mut meta)?;
    Ok(Meta { labels: pairs(11)?, annotations: pairs(12)?, ..meta })
}

/// The value of one annotation, even of one that [`Pairs`] does not keep.
pub fn annotation(bytes: &[u8], key: &str) -> Result<Option<String>> {
    let value = |entry: &[u8]| match field(entry, 1)? == key.as_bytes() {
        true => Ok(Some(text(field(entry, 2)?))),
        false => Ok(None),
    };
    Ok(repeated(bytes, 12, value)?.into_iter().flatten().next())
}

pub fn managers(bytes: &[u8]) -> Result<Vec<Manager>> {
    repeated(bytes, 17, |entry| {
        Ok(Manager {
            manager: text(field(entry, 1)?),
            operation: text(field(entry, 2)?),
            api_version: text(field(entry, 3)?),
            time: Some(field(entry, 4)?).filter(|it| !it.is_empty()).map(timestamp).transpose()?,
            fields: serde_json::from_slice(field(field(entry, 7)?, 1)?).unwrap_or_default(),
        })
    })
}

/// The message of a refusal, which comes in the form that was asked for.
pub fn refusal(body: &[u8]) -> String {
    content(body).and_then(|status| field(status, 3)).map(text).unwrap_or_default()
}

/// The `continue` token of a `Status`.
pub fn token(body: &[u8]) -> String {
    content(body).and_then(|status| field(field(status, 1)?, 3)).map(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn wrap(number: u8, content: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, u8::try_from(content.len()).unwrap()], content].concat()
    }

    #[test]
    fn a_list_that_is_cut_short_is_no_list() {
        let item = wrap(2, &wrap(1, &wrap(1, b"name")));
        let body = [MAGIC, &wrap(2, &[wrap(1, &wrap(2, b"7")), item].concat())].concat();
        let whole = page(&body.clone().into()).unwrap();
        assert_eq!(
            (&*whole.resource_version, &*whole.items[0].meta().unwrap().name),
            ("7", "name")
        );
        for length in 0..body.len() {
            assert!(page(&body[..length].to_vec().into()).is_err(), "{length}");
        }
    }

    fn any_metadata() -> impl Strategy<Value = Vec<u8>> {
        let noise = || prop::collection::vec(any::<u8>(), 0..3);
        let string = (1..8u8, noise()).prop_map(|(number, bytes)| wrap(number, &bytes)).boxed();
        let flag = (6..8u8, 0..2u8).prop_map(|(number, flag)| vec![number << 3, flag]).boxed();
        let message = prop::collection::vec(prop_oneof![string.clone(), flag.clone()], 0..4);
        let nested = (8..15u8, message).prop_map(|(number, fields)| wrap(number, &fields.concat()));
        let part = prop_oneof![5 => string, 2 => flag, 9 => nested, 1 => noise()];
        prop::collection::vec(part, 0..8).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_of_one_object_shows_in_the_next(first in any_metadata(), second in any_metadata()) {
            let (mut reused, mut fresh) = (meta(&first).unwrap_or_default(), Meta::default());
            let results = (outline(&second, &mut reused), outline(&second, &mut fresh));
            prop_assert_eq!(results.0.is_ok(), results.1.is_ok());
            prop_assert!(results.0.is_err() || reused == fresh);
        }
    }
}
