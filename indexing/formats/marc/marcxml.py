"""Writes MARCXML."""

from indexing.formats.fields import Fields
from indexing.formats.rows import legal

OPENING = (
    b'<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="http://www.loc.gov/MARC21/slim">\n'
)
CLOSING = b"</collection>\n"


def write_xml(fields: Fields) -> bytes:
    from lxml import etree

    record = etree.Element("record")
    for field in fields:
        if field.tag == "LDR":
            element = etree.SubElement(record, "leader")
        elif field.value is not None:
            element = etree.SubElement(record, "controlfield", tag=legal(field.tag))
        else:
            first, second = list(legal(field.mark).ljust(2))
            element = etree.SubElement(
                record, "datafield", tag=legal(field.tag), ind1=first, ind2=second
            )
        element.text = field.value and legal(field.value)
        if field.tag == "LDR" and (leader := element.text or "")[9:]:
            element.text = f"{leader[:9]}a{leader[10:]}"  # it is no longer MARC-8
        for code, value in field.subfields:
            etree.SubElement(element, "subfield", code=legal(code)).text = legal(value)
    return etree.tostring(record, encoding="utf-8", pretty_print=True)
