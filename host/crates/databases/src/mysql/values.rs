//! Between MySQL's binary values and JSON.

use std::io;

use mysql_common::constants::ColumnType::{self, *};
use mysql_common::io::{BufMutExt, ParseBuf};
use mysql_common::packets::Column;
use mysql_common::value::{BinValue, Value, ValueDeserializer};

use crate::error::malformed;
use crate::exact_json::is_exact_number;
use crate::rows::{Output, Rows};
use crate::statement::Parameter;

/// The most that either server takes in one packet, unless it is set otherwise.
pub const MAX_PARAMETER_BYTES: usize = 64 << 20;
const BINARY_CHARACTER_SET: u16 = 63;
const UNSIGNED: u8 = 0x80;
/// The bits of a row's map of nulls that come before its first column's.
const NULL_MAP_OFFSET: usize = 2;

/// The body of the command that runs a prepared statement once, without a cursor.
pub fn execution(statement_id: u32, parameters: &[&Parameter]) -> Vec<u8> {
    let mut body = [&statement_id.to_le_bytes()[..], &[0], &1_u32.to_le_bytes()].concat();
    if parameters.is_empty() {
        return body;
    }
    let (mut nulls, mut types, mut values) = (vec![0_u8; parameters.len().div_ceil(8)], Vec::new(), Vec::new());
    for (index, parameter) in parameters.iter().enumerate() {
        nulls[index / 8] |= u8::from(**parameter == Parameter::Null) << (index % 8);
        let (kind, flags) = write_parameter(parameter, &mut values);
        types.extend([kind as u8, flags]);
    }
    // The 1 says that the types follow.
    body.extend([nulls, vec![1], types, values].concat());
    body
}

pub fn size_of(parameter: &Parameter) -> usize {
    match parameter {
        Parameter::Null | Parameter::Boolean(_) => 1,
        Parameter::Number(text)
        | Parameter::Decimal(text)
        | Parameter::Text(text)
        | Parameter::Array { json: text, .. } => text.len(),
        Parameter::Bytes(bytes) => bytes.len(),
    }
}

pub fn push_row(packet: &[u8], columns: &[Column], rows: &mut Rows) -> io::Result<()> {
    let mut rest = ParseBuf(&packet[1..]);
    let nulls = rest.checked_eat((columns.len() + NULL_MAP_OFFSET).div_ceil(8)).ok_or_else(malformed)?;
    rows.push(columns.len(), |index, output| {
        let (column, bit) = (&columns[index], index + NULL_MAP_OFFSET);
        let value = match column.column_type() {
            _ if nulls[bit / 8] >> (bit % 8) & 1 == 1 => Value::NULL,
            // The server keeps these to itself, and the library cannot read them.
            MYSQL_TYPE_TIMESTAMP2
            | MYSQL_TYPE_DATETIME2
            | MYSQL_TYPE_TIME2
            | MYSQL_TYPE_TYPED_ARRAY
            | MYSQL_TYPE_UNKNOWN => {
                return Err(malformed());
            }
            kind => rest.parse::<ValueDeserializer<BinValue>>((kind, column.flags()))?.0,
        };
        write_value(value, column, output);
        Ok(())
    })
}

/// Gives the type that it was written as, and that type's flags.
fn write_parameter(parameter: &Parameter, values: &mut Vec<u8>) -> (ColumnType, u8) {
    let mut fixed = |kind, flags, bytes: &[u8]| {
        values.extend_from_slice(bytes);
        (kind, flags)
    };
    let (kind, bytes) = match parameter {
        Parameter::Null => return (MYSQL_TYPE_NULL, 0),
        Parameter::Boolean(value) => return fixed(MYSQL_TYPE_TINY, 0, &[u8::from(*value)]),
        Parameter::Number(text) => match (text.parse::<i64>(), text.parse::<u64>(), text.parse::<f64>()) {
            (Ok(signed), _, _) => return fixed(MYSQL_TYPE_LONGLONG, 0, &signed.to_le_bytes()),
            (_, Ok(unsigned), _) => return fixed(MYSQL_TYPE_LONGLONG, UNSIGNED, &unsigned.to_le_bytes()),
            (_, _, Ok(float)) if is_exact_number(text) => return fixed(MYSQL_TYPE_DOUBLE, 0, &float.to_le_bytes()),
            _ => (MYSQL_TYPE_NEWDECIMAL, text.as_bytes()),
        },
        Parameter::Decimal(text) => (MYSQL_TYPE_NEWDECIMAL, text.as_bytes()),
        Parameter::Text(text) | Parameter::Array { json: text, .. } => (MYSQL_TYPE_VAR_STRING, text.as_bytes()),
        Parameter::Bytes(bytes) => (MYSQL_TYPE_BLOB, &bytes[..]),
    };
    values.put_lenenc_str(bytes);
    (kind, 0)
}

fn write_value(value: Value, column: &Column, output: &mut Output) {
    let clock = |hours: u64, minutes: u8, seconds: u8, micros: u32| {
        let fraction = format!(".{micros:06}");
        format!("{hours:02}:{minutes:02}:{seconds:02}{}", fraction.trim_end_matches('0').trim_end_matches('.'))
    };
    match (value, column.column_type()) {
        (Value::NULL, _) => output.null(),
        (Value::Int(integer), _) => output.integer(integer.into()),
        (Value::UInt(integer), _) => output.integer(integer.into()),
        // Widened as it is, 0.1 would become 0.10000000149011612.
        (Value::Float(float), _) => output.float(float.to_string().parse().unwrap_or(float.into())),
        (Value::Double(float), _) => output.float(float),
        (Value::Date(year, month, day, ..), MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE) => {
            output.plain(&format!("{year:04}-{month:02}-{day:02}"));
        }
        (Value::Date(year, month, day, hours, minutes, seconds, micros), _) => {
            output.plain(&format!("{year:04}-{month:02}-{day:02}T{}", clock(hours.into(), minutes, seconds, micros)));
        }
        (Value::Time(is_negative, days, hours, minutes, seconds, micros), _) => {
            let time = clock(u64::from(days) * 24 + u64::from(hours), minutes, seconds, micros);
            output.plain(&format!("{}{time}", if is_negative { "-" } else { "" }));
        }
        (Value::Bytes(text), MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => output.text(&text),
        (Value::Bytes(json), MYSQL_TYPE_JSON) => output.json(&json),
        (Value::Bytes(bits), MYSQL_TYPE_BIT) if bits.len() <= 8 => {
            output.integer(bits.iter().fold(0, |sum, byte| sum << 8 | i128::from(*byte)));
        }
        (Value::Bytes(bytes), _) if column.character_set() == BINARY_CHARACTER_SET => output.bytes(&bytes),
        (Value::Bytes(text), _) => output.text(&text),
    }
}
