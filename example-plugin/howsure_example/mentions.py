"""A metric that reads another column of the item, and needs no reference."""

import howsure


@howsure.metric(bounds=(0, 1), higher_is_better=True)
def mentions(prediction: str, *, item: howsure.Item, column: str = "keyword") -> bool:
    return item.fields[column].casefold() in prediction.casefold()
